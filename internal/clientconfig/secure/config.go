// Package secure makes TLS connections from the ssl. settings of either dialect.
package secure

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/headway/headway/internal/clientconfig/properties"
)

// Config is safe for concurrent use.
type Config struct {
	base        *tls.Config // Versions and cipher suites.
	roots       *x509.CertPool
	trustKey    string // The setting to name when a certificate is not trusted.
	identities  []tls.Certificate
	revocations []*x509.RevocationList
	// onlyAccepted holds back a certificate whose issuer the server does not ask for.
	onlyAccepted          bool
	checkChain, checkName bool
}

// ForBrokers reads the settings for connections to brokers. With SASL a client
// certificate is a second login, which is only offered to a broker that would take it.
func ForBrokers(s *properties.Set, withSASL bool) (*Config, error) {
	c, err := read(s, "", s.First("ssl.ca.location", "ssl.ca.pem"))
	if err != nil {
		return nil, err
	}
	c.onlyAccepted = withSASL
	c.revocations, err = readRevocations(s.Get("ssl.crl.location"))
	if err != nil {
		return nil, err
	}
	verify := s.Get("enable.ssl.certificate.verification")
	c.checkChain, err = verify.Bool(true)
	if !c.checkChain && err == nil {
		verify.Note("the brokers' certificates are not checked, so anyone on the way can pose as a broker")
	}
	return c, err
}

// ForTokens reads the settings for a token endpoint. Java has them among the
// options of the login module, and librdkafka among the other settings.
func ForTokens(s, options *properties.Set, prefix string) (*Config, error) {
	c, err := read(options, prefix, s.First("https.ca.location", "https.ca.pem"))
	if err == nil && c.roots == nil {
		c.trustKey = "https.ca.location, or the JAAS option " + prefix + "ssl.truststore.location"
	}
	return c, err
}

func read(s *properties.Set, prefix string, ca *properties.Value) (c *Config, err error) {
	c = &Config{checkChain: true, checkName: true}
	issuers, err := c.readTrust(s, prefix, ca)
	if err != nil {
		return nil, err
	}
	c.identities, err = readIdentities(s, prefix, issuers)
	if err != nil {
		return nil, err
	}
	c.base, err = readProtocols(s, prefix)
	if err != nil {
		return nil, err
	}
	check := s.Get(prefix + "ssl.endpoint.identification.algorithm")
	algorithm, err := check.Choice("none", "https")
	if algorithm == "none" && check.Place != "" {
		c.checkName = false
		check.Note("host names are not checked, so any certificate from a trusted CA will do")
	}
	return c, err
}

// Dial connects and shakes hands, both within the dialer's timeout.
func (c *Config) Dial(ctx context.Context, dialer *net.Dialer, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: dialer, Config: c.For(host)}).DialContext(ctx, network, address)
}

// For returns the configuration for one host.
func (c *Config) For(host string) *tls.Config {
	config := c.base.Clone()
	config.ServerName = host
	config.InsecureSkipVerify = true // Go's own check cannot leave out the name, or fall back on the common name.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := c.verify(state.PeerCertificates, host); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	config.GetClientCertificate = c.identity
	return config
}

func (c *Config) verify(chain []*x509.Certificate, host string) error {
	if !c.checkChain {
		return nil
	}
	options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	verified, err := chain[0].Verify(options)
	if err == nil && c.revocations != nil {
		err = checkRevocation(c.revocations, verified[0])
	}
	if err != nil {
		if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
			return fmt.Errorf("%w: its CA must be in %s", err, c.trustKey)
		}
		return err
	}
	if !c.checkName {
		return nil
	}
	// Java and OpenSSL go by the common name if there is no other, and keytool adds no other unless asked.
	leaf := *chain[0]
	if len(leaf.DNSNames) == 0 && leaf.Subject.CommonName != "" && net.ParseIP(host) == nil {
		leaf.DNSNames, leaf.Subject.CommonName = []string{leaf.Subject.CommonName}, ""
	}
	return leaf.VerifyHostname(host)
}

func (c *Config) identity(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
	for i := range c.identities {
		if request.SupportsCertificate(&c.identities[i]) == nil {
			return &c.identities[i], nil
		}
	}
	if len(c.identities) == 0 || c.onlyAccepted {
		return &tls.Certificate{}, nil
	}
	return &c.identities[0], nil
}
