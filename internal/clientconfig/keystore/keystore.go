// Package keystore reads certificates and private keys from PEM, DER, JKS and
// PKCS12. It goes by content, since keytool writes PKCS12 into files named .jks.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// Errors that a caller can tie to a setting.
var (
	ErrStorePassword = errors.New("the store's password is wrong or missing")
	ErrKeyPassword   = errors.New("the key's password is wrong or missing")
)

var errDamaged = errors.New("it is damaged, or is not PEM, JKS or PKCS12")

// Store is what was found in one or more files.
type Store struct {
	Certificates []*x509.Certificate
	Keys         []crypto.Signer
}

// Passwords open a store. Without a Key password, keys are opened with the Store's.
type Passwords struct{ Store, Key string }

// Certificates returns the certificates in a store, and leaves its keys shut.
func Certificates(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := read(data, Passwords{Store: password}, false)
	if err == nil && len(store.Certificates) == 0 {
		err = errors.New("it holds no certificate")
	}
	return store.Certificates, err
}

// Read returns the certificates and keys in a store.
func Read(data []byte, passwords Passwords) (Store, error) { return read(data, passwords, true) }

func read(data []byte, passwords Passwords, withKeys bool) (store Store, err error) {
	defer func() {
		// The libraries hand a truncated key or IV to crypto/cipher unchecked, which panics.
		if recover() != nil {
			store, err = Store{}, errDamaged
		}
	}()
	if passwords.Key == "" {
		passwords.Key = passwords.Store
	}
	switch {
	case bytes.HasPrefix(data, []byte{0xFE, 0xED, 0xFE, 0xED}):
		return readJKS(data, passwords, withKeys)
	case bytes.HasPrefix(data, []byte{0xCE, 0xCE, 0xCE, 0xCE}):
		return Store{}, errors.New("it is a JCEKS store: " +
			"convert it with `keytool -importkeystore -srcstoretype JCEKS -srckeystore FILE -destkeystore new.p12`")
	case len(data) < 2 || data[0] != 0x30 || data[1] < 0x80: // Not a long ASN.1 sequence.
		return readPEM(data, passwords.Key, withKeys)
	}
	if certificates, err := x509.ParseCertificates(data); err == nil {
		return Store{Certificates: certificates}, nil
	}
	if key, err := parseKey(data); err == nil {
		return Store{Keys: []crypto.Signer{key}}, nil
	}
	return readPKCS12(data, passwords.Store)
}

// Identities pairs each key with its certificate and that certificate's issuers,
// which may also be among some more.
func (s Store) Identities(more []*x509.Certificate) ([]tls.Certificate, error) {
	var identities []tls.Certificate
	for _, key := range s.Keys {
		var leaf *x509.Certificate
		for _, c := range s.Certificates {
			// A renewed certificate may be stored beside the old one.
			if matches(key, c) && (leaf == nil || c.NotAfter.After(leaf.NotAfter)) {
				leaf = c
			}
		}
		if leaf != nil {
			identities = append(identities, tls.Certificate{
				PrivateKey: key, Leaf: leaf, Certificate: chain(leaf, slices.Concat(s.Certificates, more)),
			})
		}
	}
	switch {
	case len(s.Keys) == 0:
		return nil, errors.New("there is no private key")
	case len(s.Certificates) == 0:
		return nil, errors.New("there is a private key but no certificate")
	case len(identities) == 0:
		return nil, errors.New("the private key is not that of the certificate")
	}
	return identities, nil
}

func matches(key crypto.Signer, certificate *x509.Certificate) bool {
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	return ok && public.Equal(certificate.PublicKey)
}

func chain(certificate *x509.Certificate, issuers []*x509.Certificate) [][]byte {
	const longest = 10
	chain := [][]byte{certificate.Raw}
	for len(chain) < longest && !bytes.Equal(certificate.RawIssuer, certificate.RawSubject) {
		i := slices.IndexFunc(issuers, func(issuer *x509.Certificate) bool {
			return bytes.Equal(issuer.RawSubject, certificate.RawIssuer) && certificate.CheckSignatureFrom(issuer) == nil
		})
		if i < 0 {
			break
		}
		certificate = issuers[i]
		chain = append(chain, certificate.Raw)
	}
	return chain
}

// addCertificate passes over one that Go cannot parse: bundles of public roots hold a few.
func (s *Store) addCertificate(der []byte) {
	if certificate, err := x509.ParseCertificate(der); err == nil {
		s.Certificates = append(s.Certificates, certificate)
	}
}

func parseKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, _ := x509.ParsePKCS8PrivateKey(der) // A failure leaves no signer.
	return signer(key)
}

func signer(key any) (crypto.Signer, error) {
	if key, ok := key.(crypto.Signer); ok {
		return key, nil
	}
	return nil, errors.New("its private key is not RSA, ECDSA or Ed25519 (for keytool, add -keyalg RSA)")
}
