package secure

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
	"time"

	"github.com/headway/headway/internal/clientconfig/keystore"
	"github.com/headway/headway/internal/clientconfig/properties"
)

// readTrust leaves the roots nil, which means the system's, if no setting names any.
// It returns the certificates of ca, from which OpenSSL completes a client's chain.
func (c *Config) readTrust(s *properties.Set, prefix string, ca *properties.Value) (issuers []*x509.Certificate, err error) {
	store, password := s.First(prefix+"ssl.truststore.location", prefix+"ssl.truststore.certificates"), ca.With("")
	c.trustKey = "ssl.truststore.location or ssl.ca.location, and neither is set"
	if store.Text != "" {
		s.Get(prefix + "ssl.truststore.type") // The content tells.
		password = s.Get(prefix + "ssl.truststore.password")
	} else if ca.Text == "" {
		store, password = s.SystemProperty("javax.net.ssl.trustStore"), s.SystemProperty("javax.net.ssl.trustStorePassword")
	}
	for _, source := range []*properties.Value{store, ca} {
		// To librdkafka, "probe" means the usual places for the system's roots.
		if source.Text == "" || source.Bare() == "probe" {
			continue
		}
		certificates, err := trusted(source, password)
		if err != nil {
			return nil, err
		}
		if source == ca {
			issuers = certificates
		}
		if c.roots == nil {
			c.roots, c.trustKey = x509.NewCertPool(), source.Key
		}
		for _, certificate := range certificates {
			c.roots.AddCert(certificate)
		}
	}
	return issuers, nil
}

func trusted(source, password *properties.Value) ([]*x509.Certificate, error) {
	if !inline(source) {
		if files, ok := source.Folder(); ok {
			var all []*x509.Certificate
			for _, data := range files {
				certificates, _ := keystore.Certificates(data, "") // Folders of certificates hold other files too.
				all = append(all, certificates...)
			}
			if all == nil {
				return nil, source.Errorf("the folder %s holds no certificate", source.Path())
			}
			return all, nil
		}
	}
	data, err := content(source)
	if err != nil {
		return nil, err
	}
	certificates, err := keystore.Certificates(data, password.Text)
	return certificates, explainFailure(err, source, password, password)
}

func readIdentities(s *properties.Set, prefix string, issuers []*x509.Certificate) ([]tls.Certificate, error) {
	sources := []*properties.Value{
		s.First(prefix+"ssl.keystore.key", "ssl.key.location", "ssl.key.pem", prefix+"ssl.keystore.location"),
		s.First(prefix+"ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem"),
	}
	var all keystore.Store
	var first *properties.Value
	for _, source := range sources {
		if source.Text == "" {
			continue
		}
		if first == nil {
			first = source
			s.Get(prefix + "ssl.keystore.type") // The content tells.
		}
		data, err := content(source)
		if err != nil {
			return nil, err
		}
		storePassword, keyPassword := s.Get(prefix+"ssl.keystore.password"), s.Get(prefix+"ssl.key.password")
		store, err := keystore.Read(data, keystore.Passwords{Store: storePassword.Text, Key: keyPassword.Text})
		if err != nil {
			return nil, explainFailure(err, source, storePassword, keyPassword)
		}
		all.Certificates, all.Keys = append(all.Certificates, store.Certificates...), append(all.Keys, store.Keys...)
	}
	if first == nil {
		return nil, nil
	}
	identities, err := all.Identities(issuers)
	if len(all.Keys) == 0 && strings.HasSuffix(first.Key, "keystore.location") {
		// Java accepts this, and some files name their truststore twice.
		first.Note(first.Path() + " holds no private key, so no client certificate is sent")
		return nil, nil
	}
	if err != nil {
		return nil, explainFailure(err, first, nil, nil)
	}
	if expiry := identities[0].Leaf.NotAfter; time.Now().After(expiry) {
		first.Note("the client certificate expired on " + expiry.Format(time.DateOnly))
	}
	return identities, nil
}

func inline(source *properties.Value) bool {
	return !strings.HasSuffix(source.Key, ".location") && !strings.HasSuffix(source.Key, ".trustStore")
}

func content(source *properties.Value) ([]byte, error) {
	if inline(source) {
		return []byte(source.Text), nil
	}
	return source.File()
}

// explainFailure names the setting, the file and, if one is at fault, the password.
func explainFailure(err error, source, storePassword, keyPassword *properties.Value) error {
	what := "its PEM text"
	if !inline(source) {
		what = source.Path()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, keystore.ErrStorePassword):
		return storePassword.Errorf("cannot open %s: %w", what, err)
	case errors.Is(err, keystore.ErrKeyPassword):
		return keyPassword.Errorf("cannot open %s: %w", what, err)
	}
	return source.Errorf("cannot use %s: %w", what, err)
}
