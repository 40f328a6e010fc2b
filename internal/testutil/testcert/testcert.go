// Package testcert makes certificates for tests of TLS on loopback.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"time"
)

// Name is the host name in every certificate, beside the address 127.0.0.1.
const Name = "expander.example.com"

// Identity is a certificate that is its own authority, and its key, as PEM.
type Identity struct {
	Certificate, Key []byte
}

// New returns an identity for a client or a server, which expires after a time.
func New(lifetime time.Duration) Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(lifetime),
		DNSNames: []string{Name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	template.Subject.CommonName = Name
	return Identity{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
	}
}

// Server returns the settings of a server that has this identity and, if any
// clients are given, accepts only those.
func (i Identity) Server(clients ...Identity) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(i.Certificate, i.Key))}, ClientCAs: x509.NewCertPool()}
	for _, client := range clients {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs.AppendCertsFromPEM(client.Certificate)
	}
	return config
}

// must is for calls that fail only if this package is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
