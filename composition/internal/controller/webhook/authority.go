package webhook

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/util/keyutil"
)

const (
	day           = 24 * time.Hour
	authorityLife = 3650 * day
	// overlap is how long before its end an authority gets a successor.
	overlap     = 365 * day
	servingLife = 30 * day
)

// authorities holds certificate authorities with their keys, the oldest first.
type authorities []*tls.Certificate

// parseAuthorities reads the Secret's entries 0.pem, 1.pem and so on, up to the first that is not valid.
func parseAuthorities(data map[string][]byte) (all authorities) {
	for {
		text := data[entryName(len(all))]
		authority, err := tls.X509KeyPair(text, text)
		if err != nil {
			return all
		}
		all = append(all, &authority)
	}
}

func entryName(index int) string { return strconv.Itoa(index) + ".pem" }

func (a authorities) encode() (map[string][]byte, error) {
	data := map[string][]byte{}
	for i, authority := range a {
		key, err := keyutil.MarshalPrivateKeyToPEM(authority.PrivateKey)
		if err != nil {
			return nil, err
		}
		data[entryName(i)] = append(a[i:i+1].bundle(), key...)
	}
	return data, nil
}

func (a authorities) bundle() (text []byte) {
	for _, authority := range a {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw})...)
	}
	return text
}

// renewed drops the authorities that have expired, and adds a successor if one is due.
func (a authorities) renewed(now time.Time) (_ authorities, changed bool, _ error) {
	valid := slices.DeleteFunc(slices.Clone(a), func(authority *tls.Certificate) bool { return now.After(authority.Leaf.NotAfter) })
	if len(valid) > 0 && valid[len(valid)-1].Leaf.NotAfter.Sub(now) > overlap {
		return valid, len(valid) < len(a), nil
	}
	successor, err := sign(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "segue-webhook-ca@" + now.UTC().Format(time.RFC3339)},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, now, authorityLife)
	return append(valid, successor), true, err
}

// signer returns the oldest authority that outlives a new certificate. Every CRD has had that one longest.
func (a authorities) signer(now time.Time) *tls.Certificate {
	for _, authority := range a {
		if authority.Leaf.NotAfter.Sub(now) > servingLife {
			return authority
		}
	}
	return a[len(a)-1]
}

// issue makes a certificate for a server.
func issue(signer *tls.Certificate, host string, now time.Time) (*tls.Certificate, error) {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: host}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	return sign(signer, template, now, servingLife)
}

// sign makes a key and its certificate. Without a signer, the key signs for itself.
func sign(signer *tls.Certificate, template *x509.Certificate, now time.Time, life time.Duration) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template.NotBefore, template.NotAfter = now.Add(-time.Hour), now.Add(life) // clocks differ
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(encoded)
	return &tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: key, Leaf: leaf}, err
}
