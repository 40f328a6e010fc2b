package remote

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// TLS says how the client and the server authenticate each other. Its certificates and key are
// PEM. The zero value verifies the server against the system's certificate authorities.
type TLS struct {
	// CA, if set, holds the only authorities that may have signed the server's certificate.
	CA []byte
	// Certificate and Key, if set, identify the client.
	Certificate, Key []byte
	// ServerName, if set, is verified in place of the address's host.
	ServerName string
}

// target is a server, and how to connect to it.
type target struct {
	targetKey

	credentials credentials.TransportCredentials
}

// targetKey is equal for targets that may share a connection.
type targetKey struct {
	address string
	// security is a digest of the TLS settings, or zero for plain text.
	security [sha256.Size]byte
}

func (k targetKey) secure() bool { return k.security != [sha256.Size]byte{} }

func newTarget(address string, security *TLS) (target, error) {
	if security == nil {
		return target{targetKey{address: address}, insecure.NewCredentials()}, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: security.ServerName}
	if security.CA != nil {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(security.CA) {
			return target{}, errors.New("the CA holds no certificate in PEM form")
		}
	}
	if security.Certificate != nil || security.Key != nil {
		pair, err := tls.X509KeyPair(security.Certificate, security.Key)
		if err != nil {
			return target{}, fmt.Errorf("the client certificate and its key cannot be used: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", *security))
	return target{targetKey{address, digest}, credentials.NewTLS(config)}, nil
}

// dial returns a connection that opens with its first call.
func (t target) dial() (*grpc.ClientConn, error) {
	// The passthrough resolver looks the host up at each connect, and does not mistake a host
	// named "unix" for a scheme. Proxies are off, because one that is meant for registries
	// cannot reach a Service.
	return grpc.NewClient("passthrough:///"+t.address,
		grpc.WithTransportCredentials(t.credentials), grpc.WithNoProxy(), grpc.WithUserAgent("segue"))
}
