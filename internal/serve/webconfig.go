package serve

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/crypto/bcrypt"

	"github.com/headway/headway/internal/config"
)

// These are the file's keys as package config names them.
const (
	tlsKey   = "tls-server-config"
	usersKey = "basic-auth-users"
)

// CheckWebConfig reads a web configuration file, with the certificates that it names. It
// also refuses the slips for which the toolkit would serve without TLS or passwords, in silence.
func CheckWebConfig(path string) error {
	if path == "" {
		return nil
	}
	top, err := config.ReadForeign(path)
	if err != nil {
		return err
	}
	if err := checkUsers(top); err != nil {
		return err
	}
	if err := web.Validate(path); err != nil {
		return fmt.Errorf("%s: %s", path, rewordToolkitError(err.Error()))
	}
	if len(top.Settings) == 0 {
		return fmt.Errorf("%s holds no settings, so it would add neither TLS nor passwords", path)
	}
	if tls := top.Get(tlsKey); leftEmpty(top, tlsKey) || len(under(tls).Settings) > 0 && !servesTLS(top) {
		return fmt.Errorf("%s: %s names no certificate, so there would be no TLS: add cert_file and key_file, or remove it",
			tls.Place, tls.Key)
	}
	return nil
}

func checkUsers(top config.Section) error {
	users := top.Get(usersKey)
	if leftEmpty(top, usersKey) {
		return fmt.Errorf("%s: %s names no user, so no password would be asked for: indent `NAME: HASH` under it, or remove it",
			users.Place, users.Key)
	}
	for _, user := range under(users).Settings {
		if _, err := bcrypt.Cost([]byte(strings.Join(user.Values, ""))); err != nil {
			return fmt.Errorf("%s: a password must be a bcrypt hash, as from `htpasswd -nBC 10 NAME`", user.Place)
		}
	}
	return nil
}

// leftEmpty is true of a key with nothing after it, but not of one with {}, which is meant.
func leftEmpty(top config.Section, name string) bool {
	return slices.ContainsFunc(top.Settings, func(s config.Setting) bool { return s.Name() == name && !s.Given() })
}

func under(setting config.Setting) config.Section {
	if len(setting.Sections) == 0 {
		return config.Section{}
	}
	return setting.Sections[0]
}

func servesTLS(top config.Section) bool {
	tls := under(top.Get(tlsKey))
	return strings.Join(slices.Concat(tls.Get("cert-file").Values, tls.Get("cert").Values), "") != ""
}

// Scheme is that of the URLs under a web configuration file that has been checked.
func Scheme(webConfig string) string {
	if top, err := config.ReadForeign(webConfig); err == nil && servesTLS(top) {
		return "https"
	}
	return "http"
}

// Authenticates reports whether a web configuration file that has been checked demands a password or a trusted certificate.
func Authenticates(webConfig string) bool {
	top, err := config.ReadForeign(webConfig)
	clientAuth := under(top.Get(tlsKey)).Get("client-auth-type").Values
	return err == nil && (len(under(top.Get(usersKey)).Settings) > 0 || slices.Contains(clientAuth, "RequireAndVerifyClientCert"))
}

// The toolkit's parser quotes a misplaced value, or one that begins with *, which may be a password. It also names Go's types.
var (
	misplacedValue = regexp.MustCompile("(?s)cannot unmarshal \\S+(?: `.*?`)? into \\S+")
	unknownAnchor  = regexp.MustCompile(`unknown anchor .*`)
	unknownField   = regexp.MustCompile(`field (.*) not found in type \S+`)
	errorList      = strings.NewReplacer("yaml: unmarshal errors:\n  ", "", "\n  ", "; ")
)

// rewordToolkitError rewords the toolkit's errors, and leaves the file's values out of them.
func rewordToolkitError(text string) string {
	text = misplacedValue.ReplaceAllString(text, "this is the wrong kind of value: check its indentation, and the space after each colon")
	text = unknownAnchor.ReplaceAllString(text, "a value begins with *")
	text = unknownField.ReplaceAllString(text, `unknown key "$1": check its spelling and its indentation`)
	return errorList.Replace(text)
}
