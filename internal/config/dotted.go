package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// secretKey ends a key under which anything, even what YAML takes for a key, may be a secret.
var secretKey = regexp.MustCompile(`(?i)(password|secret|jaas\.config)$`)

// Dotted returns the settings under s with nested keys joined by dots, so that
// `sasl: {username: x}` is `sasl.username: x`.
func (s Setting) Dotted() ([]Setting, error) {
	if len(s.Values) > 0 {
		return nil, fmt.Errorf("%s: %s takes keys, each on a line of its own as `key: value`", s.Place, s.Key)
	}
	return appendDotted(nil, "", s)
}

func appendDotted(flat []Setting, prefix string, parent Setting) (_ []Setting, err error) {
	for _, section := range parent.Sections {
		for _, setting := range section.Settings {
			if wordless.MatchString(setting.Key) {
				return nil, fmt.Errorf("%s: this is no key: write settings as `key: value`", setting.Place)
			}
			setting.Key = prefix + strings.TrimSpace(setting.Key)
			earlier := slices.IndexFunc(flat, func(s Setting) bool { return s.Name() == setting.Name() })
			switch nested := len(setting.Sections) > 0; {
			case secretKey.MatchString(setting.Key) && (nested || len(setting.Values) > 1):
				return nil, fmt.Errorf("%s: %s takes one value: put it in single quotes", setting.Place, setting.Key)
			case nested && len(setting.Values) > 0:
				return nil, fmt.Errorf("%s: %s takes either values or keys, not both", setting.Place, setting.Key)
			case nested:
				flat, err = appendDotted(flat, setting.Key+".", setting)
				if err != nil {
					return nil, err
				}
			case earlier >= 0:
				return nil, fmt.Errorf("%s: %q is already set on line %d: keep one", setting.Place, setting.Key, flat[earlier].Line)
			case len(flat) == maxDotted:
				return nil, fmt.Errorf("%s: this is past the limit of %d keys", setting.Place, maxDotted)
			default:
				flat = append(flat, setting)
			}
		}
	}
	return flat, nil
}
