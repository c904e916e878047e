package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headway/headway/internal/kafkaconn"
	"github.com/headway/headway/internal/kafkaconn/errtext"
	"github.com/headway/headway/internal/monitor/report"
)

const (
	inClientFile    = "in the client's settings (--command-config, --kcat-config, or client in --config)"
	giveCertificate = "Give a certificate of a CA that the broker trusts, as ssl.keystore.location, " +
		"or as ssl.certificate.location and ssl.key.location."
)

// loginAdvice says, by mechanism, what to check when our side fails and when the broker refuses.
var loginAdvice = map[string]struct{ ours, theirs string }{
	"OAUTHBEARER": {
		"Check that the token server at sasl.oauthbearer.token.endpoint.url is up, and the client's ID and secret.",
		"The broker does not accept the token: check sasl.oauthbearer.scope, " +
			"the audience and issuer that the broker expects, and this machine's clock.",
	},
	"GSSAPI": {
		"Check that the KDC named in krb5.conf is up, the principal and its keytab or ticket, and sasl.kerberos.service.name.",
		"The broker does not accept the ticket: check sasl.kerberos.service.name, the broker's host name and this machine's clock.",
	},
	"AWS_MSK_IAM": {
		"Check the AWS credentials: the environment, the profile or the role.",
		"Check that the IAM policy allows kafka-cluster:Connect, and the region.",
	},
}

// diagnose says why an address does not work and what to do about it.
func diagnose(err error) (kind report.ProblemKind, cause, fix string) {
	if cause, fix, ok := diagnoseLogin(err); ok {
		return report.Denied, cause, fix
	}
	kind = report.Unreachable
	if cause, fix, ok := diagnoseTLS(err); ok {
		return kind, cause, fix
	}
	const checkPort = "Use the port of a broker's client listener, often 9092."
	dns, isDNS := errors.AsType[*net.DNSError](err)
	switch {
	case isDNS:
		return kind, fmt.Sprintf("the name %s does not resolve", dns.Name), "Check the spelling, and this machine's DNS or VPN."
	case errors.Is(err, syscall.ECONNREFUSED) || mentions(err, "refused"):
		return kind, "the connection was refused", "Check the host and the port, and that the broker is running."
	case errtext.Has(err, errtext.GotHTTP):
		return kind, "it is an HTTP server, not a Kafka broker", checkPort
	case errors.Is(err, errController):
		return kind, err.Error(), checkPort
	case errtext.Has(err, errtext.BadResponseSize, errtext.BadAPIVersions, errtext.BadCorrelationID):
		return kind, "it does not speak the Kafka protocol", checkPort
	case errors.Is(err, errTimeout) || errors.Is(err, context.DeadlineExceeded) || mentions(err, "i/o timeout"):
		return kind, "it did not answer in time",
			"Check that the port is a Kafka listener with this security.protocol, " +
				"that the broker is not frozen, and that no firewall drops the traffic."
	case !dialing(err) && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return kind, "it closed the connection",
			"Some brokers refuse a SASL login that way. Check the port, and security.protocol and the credentials " + inClientFile + "."
	default:
		return kind, err.Error(), "Check the address, the network and the broker's log."
	}
}

func dialing(err error) bool { return errtext.Has(err, errtext.DialFailed) }

func diagnoseTLS(err error) (cause, fix string, ok bool) {
	const turnOnTLS = "Set security.protocol to SSL or SASL_SSL " + inClientFile + "."
	wrongName, isWrongName := errors.AsType[x509.HostnameError](err)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	_, isUntrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, isUnverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case isWrongName:
		return fmt.Sprintf("its certificate is for %s, not for %s", hostsOf(wrongName.Certificate), wrongName.Host),
			"Use a host name that the certificate lists. " +
				"To accept any name from its CA, leave ssl.endpoint.identification.algorithm empty, or for kcat set it to none.", true
	case isInvalid && invalid.Reason == x509.Expired:
		return fmt.Sprintf("its certificate has expired or is not valid yet (%s)", invalid.Detail),
			"Renew the broker's certificate or its CA's, or set this machine's clock.", true
	case isUntrusted:
		return "its certificate is signed by an unknown authority",
			"Give the cluster's CA as ssl.truststore.location or ssl.ca.location " + inClientFile + ".", true
	case isUnverified || isInvalid:
		return fmt.Sprintf("its certificate is not accepted (%v)", err),
			"Check the broker's certificate, and the CA in ssl.truststore.location or ssl.ca.location.", true
	case errors.Is(err, errDroppedAfterTLS):
		return err.Error(), giveCertificate, true
	case mentions(err, "remote error: tls: certificate required"):
		return "it requires a client certificate, and got none from a CA that it trusts", giveCertificate, true
	case mentions(err, "remote error: tls: expired certificate"):
		return "it says that the client certificate has expired", giveCertificate, true
	case mentions(err, "remote error: tls") && mentions(err, "certificate"):
		return "it refused the client certificate, or the lack of one", giveCertificate, true
	case mentions(err, "remote error: tls"):
		return fmt.Sprintf("it refused the TLS handshake (%v)", err),
			"Check whether it requires a client certificate, and ssl.enabled.protocols and ssl.cipher.suites on both sides.", true
	case isNotTLS || errtext.Has(err, errtext.ClosedAfterDial) || dialing(err) && errors.Is(err, syscall.ECONNRESET):
		return "it does not speak TLS", "Use the port of a TLS listener, or set security.protocol to PLAINTEXT or SASL_PLAINTEXT.", true
	case errtext.Has(err, errtext.GotTLSAlert):
		return "it expects TLS", turnOnTLS, true
	case errtext.Has(err, errtext.ClosedOnAPIVersions):
		return "it closed the connection at once, as a listener that expects TLS does",
			turnOnTLS + " If it is not Kafka, check the port.", true
	}
	return "", "", false
}

func hostsOf(certificate *x509.Certificate) string {
	const most = 5
	listed := append([]string{}, certificate.DNSNames...)
	for _, address := range certificate.IPAddresses {
		listed = append(listed, address.String())
	}
	return cmp.Or(strings.Join(listed[:min(len(listed), most)], ", "), "no host name (it has no subjectAltName)")
}

func diagnoseLogin(err error) (cause, fix string, ok bool) {
	ours, isOurs := errors.AsType[credentialsError](err)
	login, _ := errors.AsType[loginError](err)
	offer := ""
	if len(login.offered) > 0 {
		offer = "; it offers " + strings.Join(login.offered, ", ")
	}
	switch {
	case isOurs:
		return fmt.Sprintf("there are no credentials for the %s login: %v", ours.mechanism, ours.cause),
			cmp.Or(loginAdvice[ours.mechanism].ours, "Check the files and variables that the user name and password come from."), true
	case kafkaconn.LoginWanted(err):
		return "it closed the connection after the first request, as a listener that expects SASL does" + offer,
			"Set security.protocol to SASL_PLAINTEXT or SASL_SSL, with sasl.mechanism and credentials, " + inClientFile + ".", true
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "the SASL login was refused",
			cmp.Or(loginAdvice[login.mechanism].theirs, "Check the user name, the password and sasl.mechanism "+inClientFile+"."), true
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "it does not offer the SASL mechanism " + login.mechanism + offer,
			"Set sasl.mechanism to one that it offers, or use another listener.", true
	case errors.Is(err, kerr.IllegalSaslState):
		return "it does not expect SASL", "Use the port of a SASL listener, or set security.protocol to PLAINTEXT or SSL.", true
	}
	return "", "", false
}

// mentions is for errors of net and crypto/tls that have no type to test for.
func mentions(err error, text string) bool {
	return err != nil && strings.Contains(err.Error(), text)
}
