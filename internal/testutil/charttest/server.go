package charttest

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

const token = "token-of-the-registry"

// Server is an OCI registry and a web server in one.
type Server struct {
	*httptest.Server

	mutex              sync.Mutex
	content            map[string][]byte
	requests           []string
	username, password string
	override           http.HandlerFunc
}

// NewServer starts a Server with TLS. The caller closes it.
func NewServer() *Server {
	s := newServer()
	s.StartTLS()
	return s
}

// NewPlainServer starts a Server without TLS. The caller closes it.
func NewPlainServer() *Server {
	s := newServer()
	s.Start()
	return s
}

func newServer() *Server {
	s := &Server{content: map[string][]byte{}}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	return s
}

// Host returns the server's host and port.
func (s *Server) Host() string { return s.Listener.Addr().String() }

// CA returns the certificate that a client must trust, as PEM.
func (s *Server) CA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

// Put serves data at a path, and returns its address.
func (s *Server) Put(path string, data []byte) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.content[path] = data
	return s.URL + path
}

// Push stores an archive as helm push does, and returns its address and the manifest's digest.
func (s *Server) Push(repository, tag string, archive []byte) (address, digest string) {
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,
"config":{"mediaType":"application/vnd.cncf.helm.config.v1+json","digest":%q,"size":2},
"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q,"size":%d}]}`,
		Digest([]byte("{}")), Digest(archive), len(archive))
	base := "/v2/" + repository
	s.Put(base+"/blobs/"+Digest([]byte("{}")), []byte("{}"))
	s.Put(base+"/blobs/"+Digest(archive), archive)
	s.Put(base+"/manifests/"+Digest(manifest), manifest)
	s.Put(base+"/manifests/"+tag, manifest)
	return "oci://" + s.Host() + "/" + repository, Digest(manifest)
}

// RequireLogin makes the web server require a password, and the registry require a token
// issued for that password.
func (s *Server) RequireLogin(username, password string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.username, s.password = username, password
}

// Override has a handler answer all requests, until it is called with nil.
func (s *Server) Override(handler http.HandlerFunc) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.override = handler
}

// HangUp is a handler that drops the connection.
func HangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Requests lists the paths that were asked for.
func (s *Server) Requests() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.mutex.Lock()
	s.requests = append(s.requests, r.URL.Path)
	data, found := s.content[r.URL.Path]
	username, password, _ := r.BasicAuth()
	open, loggedIn, override := s.username == "", username == s.username && password == s.password, s.override
	s.mutex.Unlock()

	registry := strings.HasPrefix(r.URL.Path, "/v2/")
	switch {
	case override != nil:
		override(w, r)
	case registry && !open && r.Header.Get("Authorization") != "Bearer "+token:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="charts"`, s.URL))
		w.WriteHeader(http.StatusUnauthorized)
	case !registry && !open && !loggedIn:
		// Real servers echo what they were sent, too.
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"errors":[{"code":"UNAUTHORIZED","message":%q}]}`, username+":"+password)
	case r.URL.Path == "/token":
		fmt.Fprintf(w, `{"token":%q}`, token)
	case !found:
		w.WriteHeader(http.StatusNotFound)
	default:
		_, _ = w.Write(data)
	}
}
