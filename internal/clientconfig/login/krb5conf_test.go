package login

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headway/headway/internal/clientconfig/properties"
	"github.com/headway/headway/internal/testkit/kafkatest"
)

func TestKrb5ConfAsDistributionsShipIt(t *testing.T) {
	included, path := t.TempDir(), filepath.Join(t.TempDir(), "krb5.conf")
	kafkatest.WriteFile(t, filepath.Join(included, "crypto-policies"), "[libdefaults]\npermitted_enctypes = aes camellia -aes128-cts\n")
	kafkatest.WriteFile(t, filepath.Join(included, "old.rpmsave"), "[libdefaults]\ndefault_realm = OLD.TEST\n")
	kafkatest.WriteFile(t, path, "includedir "+included+`
includedir /nowhere
[logging]
[libdefaults]
	dns_canonicalize_hostname = fallback
	qualify_shortname = ""
	dns_lookup_kdc = off
	default_realm=A.TEST # Ours.
	default_ccache_name = KEYRING:persistent:%{uid}
	v4_name_convert = {
		host = {
			rcmd = host
		}
	}
[realms]
;	OLD.TEST = {
	A.TEST = {
		kdc = one.a.test
		auth_to_local_names = {
			kdc = nobody
		}
		kdc = tcp/two.a.test:750
	}
[domain_realm]
	.A.test = A.TEST
`)
	read := func() (*krb5Conf, error) {
		set, _ := properties.FromList(properties.NewInputs(), nil)
		return (&settings{Set: set}).readKrb5Conf()
	}
	t.Setenv("KAFKA_OPTS", "-Djava.security.krb5.conf="+path)
	t.Setenv("KRB5_CONFIG", "")
	c, err := read()
	if err != nil {
		t.Fatal(err)
	}
	d := c.LibDefaults
	got := fmt.Sprintln(d.DefaultRealm, d.DNSLookupKDC, d.DefaultTktEnctypeIDs, len(c.Realms), c.Realms[0].KDC,
		c.ResolveRealm("b.a.test"), c.cacheName)
	if want := "A.TEST false [18 20 19] 1 [one.a.test:88 two.a.test:750] A.TEST \n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	kafkatest.WriteFile(t, path, "include "+path)
	if _, err := read(); err == nil || !strings.Contains(err.Error(), "or itself") {
		t.Errorf("got %v", err)
	}
}
