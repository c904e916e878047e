//go:build real

package clientconfig

import (
	"crypto/x509/pkix"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/kdc"
	"github.com/headway/headway/internal/testkit/pki"
)

func TestRealOpenSSLFiles(t *testing.T) {
	ca := pki.NewAuthority(t, "CA")
	alice := ca.Issue(t, pkix.Name{CommonName: "alice"})
	address := "localhost" + serveTLS(t, ca.Issue(t, pkix.Name{}, "localhost"), ca)
	openssl := func(args string) string {
		path := filepath.Join(t.TempDir(), "out")
		kafkatest.Run(t, exec.CommandContext(t.Context(), "openssl",
			append(strings.Fields(args), "-in", alice.BundleFile, "-out", path, "-passout", "pass:"+secret)...))
		return path
	}
	for _, args := range []string{
		"pkcs8 -topk8", "pkcs8 -topk8 -v1 PBE-SHA1-3DES", "pkcs8 -topk8 -v2 des3", "ec -aes256",
		"pkcs12 -export", "pkcs12 -export -nomac", "pkcs12 -export -nomac -certpbe AES-256-CBC",
	} {
		text := overTLS + "\nssl.ca.location=" + ca.CertFile + "\nssl.certificate.location=" + alice.CertFile +
			"\nssl.keystore.location=" + openssl(args) + "\nssl.keystore.password=" + secret
		wantSeenAs(t, loaded(t, LoadKcat, text), address, "alice")
		refused(t, LoadKcat, text+"x", "password is wrong")
	}
	refused(t, LoadJava, overTLS+"\nssl.truststore.password=hunter2\nssl.truststore.location="+openssl("pkcs12 -export -nokeys"),
		"openssl pkcs12 -in FILE -nokeys")
}

func TestRealKerberosTickets(t *testing.T) {
	realm := kdc.Start(t)
	keytab := realm.Keytab(t, "alice")
	realm.Keytab(t, "kafka/localhost")
	cache := filepath.Join(t.TempDir(), "cache")
	t.Setenv("KRB5_CONFIG", realm.Config)
	t.Setenv("KRB5CCNAME", "FILE:"+cache)
	kafkatest.Run(t, exec.CommandContext(t.Context(), "kinit", "-k", "-t", keytab, "alice"))

	for _, line := range []string{"sasl.kerberos.keytab=" + keytab, "sasl.kerberos.principal=alice"} {
		c := loaded(t, LoadKcat, withSASL, line)
		var logins sync.WaitGroup
		for range 3 {
			logins.Go(func() {
				if first, err := tryLogin(t, c); err != nil || !strings.Contains(first, "localhost") || c.Principal != "User:alice" {
					t.Errorf("%s: %s got no ticket: %v", line, c.Principal, err)
				}
			})
		}
		logins.Wait()
		_, err := tryLogin(t, loaded(t, LoadKcat, withSASL, line, "sasl.kerberos.service.name=other"))
		says(t, err, "ticket for other/localhost: KDC_ERR_S_PRINCIPAL_UNKNOWN")
	}
}
