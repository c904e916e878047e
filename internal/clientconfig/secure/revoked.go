package secure

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"time"

	"github.com/headway/headway/internal/clientconfig/properties"
)

// readRevocations reads a file of revocation lists in PEM, as librdkafka does.
func readRevocations(location *properties.Value) (lists []*x509.RevocationList, err error) {
	if location.Text == "" {
		return nil, nil
	}
	data, err := location.File()
	if err != nil {
		return nil, err
	}
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "X509 CRL" {
			continue
		}
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, location.Errorf("cannot read a revocation list in %s: %w", location.Path(), err)
		}
		lists = append(lists, list)
	}
	if lists == nil {
		return nil, location.Errorf("%s holds no revocation list in PEM", location.Path())
	}
	return lists, nil
}

// checkRevocation refuses a verified chain whose first certificate is revoked, or whose issuer has no current list to tell by.
func checkRevocation(lists []*x509.RevocationList, chain []*x509.Certificate) error {
	leaf, issuer := chain[0], chain[min(1, len(chain)-1)]
	current := false
	namesLeaf := func(entry x509.RevocationListEntry) bool { return entry.SerialNumber.Cmp(leaf.SerialNumber) == 0 }
	for _, list := range lists {
		if list.CheckSignatureFrom(issuer) != nil {
			continue
		}
		if slices.ContainsFunc(list.RevokedCertificateEntries, namesLeaf) {
			return errors.New("the certificate is revoked, according to ssl.crl.location")
		}
		current = current || list.NextUpdate.IsZero() || time.Now().Before(list.NextUpdate)
	}
	if !current {
		return errors.New("ssl.crl.location has no current revocation list from the certificate's issuer")
	}
	return nil
}
