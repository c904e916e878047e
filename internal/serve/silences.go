package serve

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/headway/headway/internal/monitor/silence"
)

const (
	foreignPage = "a page of another site cannot change silences. If this is the dashboard behind a proxy, " +
		"give serve its address in --external-url"
	unknownPage = "with no password, silences cannot be changed from a page under this name, which anybody could have pointed here: " +
		"give serve the name in --external-url, or add passwords with --web-config"
)

// AllowSilences lets the routes add and end silences, but not for a page of another site. The external URL may be empty.
func AllowSilences(routes http.Handler, externalURL string) http.Handler {
	own, origins := ownNames(), http.NewCrossOriginProtection()
	// Over plain HTTP, browsers say only which origin asks, and a proxy may have changed the Host that it is compared with.
	_ = origins.AddTrustedOrigin(originOf(externalURL)) // It fails if there is none.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, signedIn := userOf(r)
		var refusal error
		switch {
		case r.Method == http.MethodGet || r.Method == http.MethodHead:
		case origins.Check(r) != nil:
			refusal = silence.Refuse(http.StatusForbidden, foreignPage)
		case !signedIn && mayBeRebound(r, own, externalURL):
			refusal = silence.Refuse(http.StatusForbidden, unknownPage)
		}
		routes.ServeHTTP(w, r.WithContext(silence.WithPermit(r.Context(), user, refusal)))
	})
}

// originOf writes a URL's origin as browsers do.
func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort)
}

// mayBeRebound reports whether a request comes from a page that a browser may take for ours because its name was pointed here.
// That cannot be done to an IP address, nor under TLS. Programs other than browsers send neither header, and may use any name.
func mayBeRebound(r *http.Request, own []string, externalURL string) bool {
	if r.Header.Get("Origin") == "" && r.Header.Get("Sec-Fetch-Site") == "" {
		return false
	}
	page, err := url.Parse(r.Header.Get("Origin"))
	if err != nil || page.Host == "" {
		page = &url.URL{Host: r.Host}
	}
	address, _ := netip.ParseAddr(page.Hostname())
	return page.Scheme != "https" && !address.IsValid() && !knownHost(page.Host, own, externalURL)
}
