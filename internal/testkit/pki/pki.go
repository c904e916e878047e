// Package pki issues certificates for tests, and has keytool and OpenSSL put
// them in the files that operators have.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/headway/headway/internal/testkit/kafkatest"
)

// An Identity is a key and its certificate, each in a PEM file.
type Identity struct {
	CertFile, KeyFile string
	// BundleFile holds both.
	BundleFile string

	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority returns a certificate authority that nothing trusts yet.
func NewAuthority(t testing.TB, name string) *Identity {
	t.Helper()
	return create(t, nil, authority(name))
}

// Delegate has an authority certify an intermediate one.
func (id *Identity) Delegate(t testing.TB, name string) *Identity {
	t.Helper()
	return create(t, id, authority(name))
}

func authority(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
}

// Issue has an authority certify a client, or a server with the given host names.
func (id *Identity) Issue(t testing.TB, subject pkix.Name, hosts ...string) *Identity {
	t.Helper()
	return create(t, id, &x509.Certificate{
		Subject: subject, DNSNames: hosts, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
}

func create(t testing.TB, issuer *Identity, template *x509.Certificate) *Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	id := &Identity{
		CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem"), BundleFile: filepath.Join(dir, "bundle.pem"),
		key: key,
	}
	if issuer == nil {
		issuer = &Identity{cert: template, key: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, key.Public(), issuer.key)
	if err != nil {
		t.Fatal(err)
	}
	if id.cert, err = x509.ParseCertificate(certDER); err != nil {
		t.Fatal(err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	certPEM := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))
	keyPEM := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
	kafkatest.WriteFile(t, id.CertFile, certPEM)
	kafkatest.WriteFile(t, id.KeyFile, keyPEM)
	kafkatest.WriteFile(t, id.BundleFile, keyPEM+certPEM)
	return id
}

// Pool returns a pool that trusts this certificate alone.
func (id *Identity) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(id.cert)
	return pool
}

// EncryptedKey returns the path of the key as OpenSSL encrypts it.
func (id *Identity) EncryptedKey(t testing.TB, password string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "encrypted.pem")
	run(t, "openssl", "pkcs8", "-topk8", "-v2", "aes-256-cbc", "-in", id.KeyFile, "-out", path, "-passout", "pass:"+password)
	return path
}

// A Store describes a file for keytool to write.
type Store struct {
	Type     string // JKS or PKCS12.
	Password string
	// KeyPassword can differ from Password only in a JKS.
	KeyPassword string
}

// Truststore returns the path of a store that holds the certificate.
func (id *Identity) Truststore(t testing.TB, store Store) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "truststore")
	keytool(t, "-importcert", "-alias", "CARoot", "-file", id.CertFile, "-keystore", path, "-storetype", store.Type, "-storepass",
		store.Password)
	return path
}

// Keystore returns the path of a store that holds the key and its chain.
func (id *Identity) Keystore(t testing.TB, issuer *Identity, store Store) string {
	t.Helper()
	dir := t.TempDir()
	exported, path := filepath.Join(dir, "exported"), filepath.Join(dir, "keystore")
	run(t, "openssl", "pkcs12", "-export", "-in", id.BundleFile, "-certfile", issuer.CertFile, "-name", "client",
		"-out", exported, "-passout", "pass:"+store.Password)
	keytool(t, "-importkeystore", "-srckeystore", exported, "-srcstorepass", store.Password, "-srcalias", "client",
		"-destkeystore", path, "-deststoretype", store.Type, "-deststorepass", store.Password, "-destkeypass", store.KeyPassword)
	return path
}

func keytool(t testing.TB, args ...string) {
	t.Helper()
	run(t, "keytool", append(args, "-noprompt", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC")...)
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	kafkatest.Run(t, exec.CommandContext(t.Context(), program, args...))
}
