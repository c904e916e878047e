package flagset

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// webAddress finds what may be a webhook's secret, or hold a password.
var webAddress = regexp.MustCompile(`(?i)\b(https?|amqps?)://[^\s"]+`)

// HasURL reports whether a text holds a URL, which no message may repeat.
func HasURL(text string) bool { return webAddress.MatchString(text) }

// WithoutURLs cuts each URL in a text down to its scheme.
func WithoutURLs(text string) string { return webAddress.ReplaceAllString(text, "$1://...") }

// InvalidValue is the error for a text that a flag does not take.
func InvalidValue(origin Origin, text string, cause error) error {
	if failed, found := errors.AsType[*strconv.NumError](cause); found {
		switch failed.Func {
		case "ParseBool":
			cause = errors.New("write true or false")
		case "ParseFloat":
			cause = errors.New("write a number, such as 0.5")
		default:
			cause = errors.New("write a whole number")
		}
	}
	return fmt.Errorf("%s=%q: %w", origin, WithoutURLs(text), cause)
}
