package secure

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/headway/headway/internal/clientconfig/properties"
)

// readProtocols narrows Go's defaults. It never allows a version before TLS 1.2.
func readProtocols(s *properties.Set, prefix string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS13}
	// In Java this names the newest version.
	newest := s.Get(prefix + "ssl.protocol")
	version, err := newest.Choice("TLSv1.3", "TLSv1.2", "TLS", "SSL", "Default")
	if err != nil {
		return nil, err
	}
	if version == "TLSv1.2" {
		config.MaxVersion = tls.VersionTLS12
	}

	if enabled := s.Get(prefix + "ssl.enabled.protocols"); enabled.Text != "" {
		listed := enabled.With(strings.ToLower(enabled.Text)).List()
		has12, has13 := slices.Contains(listed, "tlsv1.2"), slices.Contains(listed, "tlsv1.3")
		switch {
		case !has12 && !has13:
			return nil, enabled.Errorf("it must list TLSv1.2 or TLSv1.3: Headway speaks nothing older")
		case !has12:
			config.MinVersion, config.MaxVersion = tls.VersionTLS13, tls.VersionTLS13
		case !has13:
			config.MaxVersion = tls.VersionTLS12
		}
		if slices.ContainsFunc(listed, func(name string) bool { return name != "tlsv1.2" && name != "tlsv1.3" }) {
			enabled.Note("of these, only TLSv1.2 and TLSv1.3 are used")
		}
	}
	return config, chooseSuites(config, s.Get(prefix+"ssl.cipher.suites"))
}

func chooseSuites(config *tls.Config, suites *properties.Value) error {
	listed := suites.With(strings.ToUpper(suites.Text)).List()
	if len(listed) == 0 {
		return nil
	}
	if !strings.HasPrefix(listed[0], "TLS_") && !strings.HasPrefix(listed[0], "SSL_") {
		suites.Note("OpenSSL's names are not understood, so Go's default suites are used")
		return nil
	}
	has13, found := false, 0
	for _, suite := range slices.Concat(tls.CipherSuites(), tls.InsecureCipherSuites()) {
		if !slices.Contains(listed, suite.Name) {
			continue
		}
		found++
		if slices.Contains(suite.SupportedVersions, tls.VersionTLS13) {
			has13 = true
		} else {
			config.CipherSuites = append(config.CipherSuites, suite.ID)
		}
	}
	if has13 {
		suites.Note("under TLS 1.3, Go offers all three of its suites")
	} else {
		config.MaxVersion = tls.VersionTLS12
	}
	if config.CipherSuites == nil {
		config.MinVersion = tls.VersionTLS13
	}
	if config.MinVersion > config.MaxVersion {
		return suites.Errorf("Go has none of these suites for the enabled protocols: add one such as TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384")
	}
	if found < len(listed) {
		suites.Note("Go lacks some of these suites, and uses the others")
	}
	return nil
}
