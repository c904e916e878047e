package relay

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// shortSecret is the length under which a secret is hidden only as a whole word.
// Hiding it inside others would garble the text.
const shortSecret = 6

// secrets hides what a request carried from a reply that echoes it.
type secrets struct {
	// pattern is nil if there are none.
	pattern func() *regexp.Regexp
}

func newSecrets(values []string) *secrets {
	return &secrets{pattern: sync.OnceValue(func() *regexp.Regexp {
		var patterns []string
		for _, value := range values {
			if strings.ContainsFunc(value, isAlphanumeric) || len(value) >= shortSecret {
				patterns = append(patterns, escapedFormsOf(value))
			}
		}
		if len(patterns) == 0 {
			return nil
		}
		pattern := regexp.MustCompile("(?i)" + strings.Join(patterns, "|"))
		pattern.Longest()
		return pattern
	})}
}

func (s *secrets) hide(text string) string {
	if text == "" || s.pattern() == nil {
		return text
	}
	return s.pattern().ReplaceAllLiteralString(text, "[hidden]")
}

// escapedFormsOf matches a secret as it is, and as URLs, HTML and JSON escape it.
func escapedFormsOf(secret string) string {
	const escaped = `\\?%s|\+|(?:%%(?:25)?[0-9a-f]{2}|\\u[0-9a-f]{4}){1,4}|&#?\w+;`
	var pattern strings.Builder
	for _, r := range secret {
		if isAlphanumeric(r) {
			pattern.WriteRune(r)
		} else {
			fmt.Fprintf(&pattern, "(?:"+escaped+")", regexp.QuoteMeta(string(r)))
		}
	}
	if len(secret) < shortSecret && !strings.ContainsFunc(secret, func(r rune) bool { return !isAlphanumeric(r) }) {
		return `\b` + pattern.String() + `\b`
	}
	return pattern.String()
}

func isAlphanumeric(r rune) bool {
	return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// secretsOf lists the parts of a URL that may hold one: all but the scheme and the host.
func secretsOf(u *url.URL) []string {
	password, _ := u.User.Password()
	values := []string{u.User.Username(), password, u.Path, u.RawQuery}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if len(segment) >= shortSecret {
			values = append(values, segment)
		}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		value := pair[strings.Index(pair, "=")+1:]
		decoded, _ := url.QueryUnescape(value)
		values = append(values, value, decoded)
	}
	return values
}
