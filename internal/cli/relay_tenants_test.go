package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestTheRelayNamesATenantThatIsDownByTheFieldInItsFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.produce(t, 40, func(i int) *kgo.Record {
		return &kgo.Record{Key: fmt.Append(nil, "customer-", i), Value: fmt.Appendf(nil, `{"org": %q}`, []string{"acme", "other"}[i%2])}
	})
	r := c.relayTo(t, func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength == int64(len(`{"org": "acme"}`)) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}, "--config", save(t, "relay.yaml", "tenant: %s\n", "json:org"))
	r.awaitCount("handled_records_total", 120)
	r.await("the tenant's name", func() bool {
		_, body := r.get("/api/v1/tenants")
		return strings.Contains(body, `"waiting":[{"name":"acme","reason":"down","records":20,`)
	})
}

func TestTheRelayAndCheckRefuseTenantsInAnOrderedPartition(t *testing.T) {
	t.Parallel()
	file := save(t, "relay.yaml", "bootstrap-server: %s\ngroup: g\ntopic: orders\nto: unix:%s/s\nordering: partition\ntenant: header:org\n",
		newCluster(t).address, t.TempDir())
	for _, command := range []string{"relay", "check"} {
		mentions(t, headway(t, command, "--config", file).exits(t, exitUsage).stderr, "--tenant", "--ordering")
	}
}

func TestTheRelayServesTheOthersWhileATenantsCallsHang(t *testing.T) {
	t.Parallel()
	c, mended := newCluster(t), make(chan struct{})
	defer close(mended)
	c.produce(t, 1000, func(i int) *kgo.Record {
		return &kgo.Record{Key: fmt.Append(nil, "customer-", i), Headers: []kgo.RecordHeader{{Key: "org", Value: fmt.Append(nil, i%10)}}}
	})
	r := c.relayTo(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Headway-Headers") == "org=3" {
			<-mended
		}
	}, "--tenant", "header:org", "--timeout", "1s", "--max-concurrency", "32")
	r.awaitCount("handled_records_total", 100+900)
}
