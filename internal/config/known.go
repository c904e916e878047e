package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headway/headway/internal/spelling"
)

var wordless = regexp.MustCompile(`[=:/@]`)

// Allow refuses a key that is not among some names, and gives the nearest of them.
func (s Section) Allow(names []string) error {
	for _, setting := range s.Settings {
		name := setting.Name()
		if slices.Contains(names, name) {
			continue
		}
		const longestName = 40 // Anything longer is no misspelling, and may be a secret.
		if len(name) > longestName || wordless.MatchString(name) {
			return fmt.Errorf("%s: this is no key: write settings as `key: value`", setting.Place)
		}
		if strings.Contains(name, ".") && slices.Contains(names, "client") {
			return fmt.Errorf("%s: unknown key %q: the settings of a Kafka client go under client, or in the file of command-config",
				setting.Place, setting.Key)
		}
		nearest, _ := spelling.Nearest(name, names)
		return fmt.Errorf("%s: unknown key %q: the nearest that fits here is %q", setting.Place, setting.Key, nearest)
	}
	return nil
}
