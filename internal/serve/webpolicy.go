package serve

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"
	"golang.org/x/time/rate"

	"github.com/headway/headway/internal/textfile"
)

// webPolicy is one version of the web configuration file. The toolkit's own server is not used, because it
// obeys whatever the file holds at each request, and a file is empty for a moment whenever it is rewritten.
type webPolicy struct {
	web.Config
	text []byte
	// tls is nil for plain HTTP, and limiter if there is no limit.
	tls     *tls.Config
	limiter *rate.Limiter
	// proved holds digests of the logins that were right, and hashing keeps wrong ones to one core.
	proved  sync.Map
	hashing sync.Mutex
}

func parseWebPolicy(path string, text []byte) (*webPolicy, error) {
	p := &webPolicy{text: text}
	p.TLSConfig.MinVersion = tls.VersionTLS12
	p.TLSConfig.MaxVersion = tls.VersionTLS13
	p.HTTPConfig.HTTP2 = true
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&p.Config); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %s", path, rewordToolkitError(err.Error()))
	}
	p.TLSConfig.SetDirectory(filepath.Dir(path))
	if p.TLSConfig.IsEnabled() {
		var err error
		p.tls, err = web.ConfigToTLSConfig(&p.TLSConfig)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if limit := p.RateLimiterConfig; limit.Interval != 0 {
		p.limiter = rate.NewLimiter(rate.Every(limit.Interval), limit.Burst)
	}
	return p, nil
}

func (p *webPolicy) authenticates() bool {
	return len(p.Users) > 0 || (p.tls != nil && p.tls.ClientAuth == tls.RequireAndVerifyClientCert)
}

// lacks names a protection of an earlier version that this one would end, if there is one.
func (p *webPolicy) lacks(old *webPolicy) string {
	switch {
	case len(old.Users) > 0 && len(p.Users) == 0:
		return "passwords"
	case old.tls == nil:
		return ""
	case p.tls == nil:
		return "TLS"
	case p.tls.ClientAuth < old.tls.ClientAuth, old.tls.ClientCAs != nil && p.tls.ClientCAs == nil,
		old.TLSConfig.ClientAllowedSans != nil && p.TLSConfig.ClientAllowedSans == nil:
		return "a check of clients' certificates"
	default:
		return ""
	}
}

// admit answers a request that may not go on, and reports whether it may.
func (p *webPolicy) admit(w http.ResponseWriter, r *http.Request) bool {
	if p.limiter != nil && !p.limiter.Allow() {
		http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
		return false
	}
	for name, value := range p.HTTPConfig.Header {
		w.Header().Set(name, value)
	}
	if user, password, given := r.BasicAuth(); len(p.Users) > 0 && (!given || !p.knows(user, password)) {
		w.Header().Set("WWW-Authenticate", "Basic")
		http.Error(w, http.StatusText(http.StatusUnauthorized), http.StatusUnauthorized)
		return false
	}
	return true
}

type userKey struct{}

// withUser notes who a request that was admitted has proved to be. A name that nothing has checked is not taken.
func (p *webPolicy) withUser(r *http.Request) *http.Request {
	var user string
	switch {
	case len(p.Users) > 0:
		user, _, _ = r.BasicAuth()
	case r.TLS != nil && len(r.TLS.VerifiedChains) > 0:
		user = r.TLS.VerifiedChains[0][0].Subject.CommonName
	default:
		return r
	}
	return r.WithContext(context.WithValue(r.Context(), userKey{}, user))
}

func userOf(r *http.Request) (user string, signedIn bool) {
	user, signedIn = r.Context().Value(userKey{}).(string)
	return user, signedIn
}

func (p *webPolicy) knows(user, password string) bool {
	const hashedBytes = 72 // bcrypt reads no more, so longer passwords must not each take a place in proved.
	login := sha256.Sum256([]byte(user + ":" + password[:min(len(password), hashedBytes)]))
	if _, proved := p.proved.Load(login); proved {
		return true
	}
	hash, exists := p.Users[user]
	if !exists { // Takes as long as for a real user, so that timing gives away no names.
		for _, hash = range p.Users {
			break
		}
	}
	p.hashing.Lock()
	defer p.hashing.Unlock()
	if bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) != nil || !exists {
		return false
	}
	p.proved.Store(login, true)
	return true
}

// webFile follows the web configuration file, and keeps the last version that was sound.
type webFile struct {
	path string
	log  *slog.Logger

	mu     sync.Mutex
	policy *webPolicy
	// refusal is what was last logged against the file.
	refusal string
}

func openWebFile(path string, log *slog.Logger) (*webFile, error) {
	f := &webFile{path: path, log: log, policy: new(webPolicy)}
	if path == "" {
		return f, nil
	}
	return f, f.reread()
}

func (f *webFile) current() *webPolicy {
	if f.path == "" {
		return f.policy
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.reread(); err == nil {
		f.refusal = ""
	} else if err.Error() != f.refusal {
		f.refusal = err.Error()
		f.log.Error("the web configuration was not reloaded, and the old one stays in force", "error", err)
	}
	return f.policy
}

func (f *webFile) reread() error {
	text, err := textfile.ReadBytes(f.path) // Prometheus's toolkit decodes it.
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	if len(text) > 0 && bytes.Equal(text, f.policy.text) {
		return nil
	}
	if err := CheckWebConfig(f.path); err != nil {
		return err
	}
	if len(text) == 0 {
		return fmt.Errorf("%s was being written", f.path)
	}
	next, err := parseWebPolicy(f.path, text)
	if err != nil {
		return err
	}
	if lost := next.lacks(f.policy); lost != "" {
		return fmt.Errorf("%s no longer has %s: if that is meant, restart", f.path, lost)
	}
	if f.policy.text != nil && f.policy.tls == nil && next.tls != nil {
		f.log.Warn("the web configuration has gained TLS, which begins only on a restart")
		next.tls = nil
	}
	f.policy = next
	return nil
}

// tlsConfig gives each connection the file's settings, and the certificates that it names, as they are then.
func (f *webFile) tlsConfig(protocols []string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			settings, err := web.ConfigToTLSConfig(&f.current().TLSConfig)
			if err == nil {
				settings.NextProtos = protocols
			}
			return settings, err
		},
	}
}
