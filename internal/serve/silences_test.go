package serve_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/headway/headway/internal/monitor/silence"
	"github.com/headway/headway/internal/serve"
)

func TestOnlyOurOwnPagesMayChangeSilences(t *testing.T) {
	const allowed, foreign, unknown = "", "another site", "--web-config"
	for name, c := range map[string]struct{ external, host, origin, site, want string }{
		"curl, by any name":        {"", "headway.monitoring:9480", "", "", allowed},
		"on loopback":              {"", "localhost:9480", "http://localhost:9480", "same-origin", allowed},
		"by its IP address":        {"", "10.0.0.7:9480", "http://10.0.0.7:9480", "", allowed},
		"behind a TLS proxy":       {"", "headway:9480", "https://ops.test", "same-origin", allowed},
		"behind a plain proxy":     {"http://Ops.test:80/headway", "headway:9480", "http://ops.test", "", allowed},
		"behind an unknown proxy":  {"", "headway:9480", "http://ops.test", "", foreign},
		"another port":             {"", "localhost:9480", "http://localhost:3000", "same-site", foreign},
		"another site":             {"https://ops.test", "ops.test", "https://other.test", "cross-site", foreign},
		"another site, over HTTP":  {"", "10.0.0.7:9480", "http://other.test", "", foreign},
		"a sandboxed frame":        {"", "10.0.0.7:9480", "null", "", foreign},
		"a rebound name":           {"http://ops.test", "other.test:9480", "http://other.test:9480", "", unknown},
		"the same, with no origin": {"", "other.test:9480", "", "same-origin", unknown},
	} {
		for _, method := range []string{http.MethodPost, http.MethodDelete} {
			request := httptest.NewRequestWithContext(t.Context(), method, "http://"+c.host+"/", nil)
			request.Header.Set("Origin", c.origin)
			request.Header.Set("Sec-Fetch-Site", c.site)
			request.SetBasicAuth("unchecked", "")
			var author string
			var refusal error
			routes := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { author, refusal = silence.Permit(r.Context()) })
			serve.AllowSilences(routes, c.external).ServeHTTP(httptest.NewRecorder(), request)
			if author != "" || (refusal == nil) != (c.want == allowed) || (refusal != nil && !strings.Contains(refusal.Error(), c.want)) {
				t.Errorf("%s, %s: the author is %q and the refusal %v, want none and %q", name, method, author, refusal, c.want)
			}
		}
	}
}
