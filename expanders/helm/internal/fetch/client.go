package fetch

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	connectTimeout = 10 * time.Second
	answerTimeout  = 20 * time.Second
	maxRedirects   = 10
)

var (
	errPlainHTTP = errors.New("the server does not speak HTTPS")
	errDowngrade = errors.New("the server redirects to an address that is not https://")
	errRedirects = fmt.Errorf("the server redirects more than %d times", maxRedirects)
)

func newClient(access Access) (*http.Client, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if access.authorities != "" {
		// A private registry may redirect to public storage, so both are trusted.
		var err error
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(access.authorities)) {
			return nil, errors.New("the Secret's ca.crt holds no certificate in PEM form")
		}
	}
	return &http.Client{
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:       config,
			TLSHandshakeTimeout:   connectTimeout,
			ResponseHeaderTimeout: answerTimeout,
			// Some servers label a .tgz as gzip-encoded, and it must arrive as it is.
			DisableCompression: true,
		},
	}, nil
}

// checkRedirect is stricter than net/http, which passes credentials on to
// subdomains and to other ports.
func checkRedirect(request *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errRedirects
	}
	if request.URL.Scheme != "https" && via[0].URL.Scheme == "https" {
		return errDowngrade
	}
	request.Header.Del("Referer")
	for _, earlier := range via {
		if earlier.URL.Host != request.URL.Host {
			request.Header.Del("Authorization")
		}
	}
	return nil
}

// read returns the body of a successful answer.
func read(do func(*http.Request) (*http.Response, error), request *http.Request, limit int64) ([]byte, error) {
	request.Header.Set("User-Agent", "segue")
	response, err := do(request)
	if err != nil {
		return nil, explain(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response.StatusCode)
	}
	if response.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	data := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(response.Body, limit+1)); err != nil {
		return nil, explain(err)
	}
	if int64(data.Len()) > limit {
		return nil, tooLarge(limit)
	}
	return data.Bytes(), nil
}

func tooLarge(limit int64) error {
	return fmt.Errorf("the download is larger than the limit of %d MiB", limit>>20)
}

// statusError is an HTTP status other than OK.
type statusError int

func (e statusError) Error() string {
	answer := fmt.Sprintf("the server answers %d %s", int(e), http.StatusText(int(e)))
	switch e {
	case http.StatusUnauthorized, http.StatusForbidden:
		return answer + ": check the url, and the credentials that secretRef names"
	case http.StatusNotFound:
		return answer + ": check the url and the version"
	default:
		return answer
	}
}

// explain replaces the error of a request, whose own text has ports and addresses
// that change, signed URLs, and whatever the server chose to say.
func explain(err error) error {
	for _, own := range []error{errDowngrade, errRedirects} {
		if errors.Is(err, own) {
			return own
		}
	}
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return statusError(refusal.StatusCode)
	}
	network, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return statusError(http.StatusUnauthorized)
	case errors.Is(err, http.ErrSchemeMismatch):
		return errPlainHTTP
	case errors.Is(err, context.Canceled):
		return errors.New("the download was interrupted")
	case is[*net.DNSError](err):
		return errors.New("the server is unreachable: its name cannot be resolved")
	case errors.Is(err, context.DeadlineExceeded), network != nil && network.Timeout():
		return errors.New("the server is unreachable or too slow: the download timed out")
	case errors.Is(err, syscall.ECONNREFUSED):
		return errors.New("the server is unreachable: connection refused")
	case is[x509.UnknownAuthorityError](err):
		return errors.New("the server's certificate is from an unknown authority: put that authority's ca.crt in the Secret that secretRef names")
	case is[*tls.CertificateVerificationError](err):
		return errors.New("the server's certificate has expired, or is not valid for its name")
	case network != nil, errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server is unreachable: the connection failed or broke off")
	default:
		return errors.New("the server's answer cannot be used: check that the url names a registry or a .tgz file")
	}
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
