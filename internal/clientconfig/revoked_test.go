package clientconfig

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"testing"
	"time"

	"github.com/headway/headway/internal/testkit/pki"
)

func revocationList(t *testing.T, issuer *pki.Identity, validFor time.Duration, revoked *pki.Identity) string {
	t.Helper()
	pair, issued := pairOf(issuer), time.Now().Add(-24*time.Hour)
	list := must(x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(1), ThisUpdate: issued, NextUpdate: time.Now().Add(validFor),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: pairOf(revoked).Leaf.SerialNumber, RevocationTime: issued}},
	}, pair.Leaf, pair.PrivateKey.(crypto.Signer)))
	return write(t, pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: list}))
}

func TestARevokedBrokerIsRefused(t *testing.T) {
	ca := pki.NewAuthority(t, "CA")
	broker, other := ca.Issue(t, pkix.Name{CommonName: "broker"}, "localhost"), ca.Issue(t, pkix.Name{CommonName: "other"})
	address := "localhost" + serveTLS(t, broker, ca)
	client := func(list string) *Client {
		return loaded(t, LoadKcat, overTLS, "ssl.ca.location="+ca.CertFile, "ssl.crl.location="+list)
	}
	wantSeenAs(t, client(revocationList(t, ca, time.Hour, other)), address, "")
	for list, cause := range map[string]string{
		revocationList(t, ca, time.Hour, broker):                       "is revoked",
		revocationList(t, ca, -time.Hour, other):                       "no current revocation list",
		revocationList(t, pki.NewAuthority(t, "CA"), time.Hour, other): "no current revocation list",
	} {
		_, _, err := dial(t, client(list), address)
		says(t, err, cause)
	}
	refused(t, LoadKcat, overTLS+"\nssl.crl.location="+ca.CertFile, "no revocation list")
}
