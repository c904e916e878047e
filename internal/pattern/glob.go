package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// patternToken splits a pattern into the parts that a glob and a regular expression may read differently. An escape
// or the start of a group is one part, with its repetition, since only an expression has those.
var patternToken = regexp.MustCompile(`(?s)\\(?:[pPx]\{[^}]*\}|.)[*?]*|\(\?|` +
	`\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]|[.)+}][*?]+|\.[+{]|\?+|.`)

// reading is what a part says of the pattern that it is in.
type reading int

const (
	either reading = iota
	// onlyGlob would be senseless in an expression: shop-* matches "shop" and dashes, which nobody means.
	onlyGlob
	// onlyExpression, such as .*, would mean something else in a glob.
	onlyExpression
	// ambiguous is a lone ? after a character, which is either optional or followed by another.
	ambiguous
)

func readToken(previous, token string) reading {
	switch afterClass := strings.HasPrefix(previous, "["); {
	case len(token) > 1 && strings.ContainsAny(token[:1], ".)+}"):
		return onlyExpression
	case token == "*" && !afterClass, strings.HasPrefix(token, "??"),
		token == "?" && slices.Contains([]string{"", "|", "(", "^"}, previous):
		return onlyGlob
	case token == "?" && !afterClass && previous != "*":
		return ambiguous
	default:
		return either
	}
}

var (
	// expressionSign is what tells that a ambiguous ? is an expression's.
	expressionSign = regexp.MustCompile(`[\\(+{^$]|\.[*?]`)
	// lastSeparator is a ambiguous ? that no such sign excuses, since no name ends in an optional dash.
	lastSeparator = regexp.MustCompile(`[-_]\?($|\|)`)
	// dottedGlob is a glob over names with dots in them, such as *.dlq.*, in which .* is a dot and a star.
	dottedGlob = regexp.MustCompile(`^[\w*?-]+(\.[\w*?-]+){2,}$`)
	// starredChoice is a choice of names with a star after it, as in (shop|bill)*, which in a glob are prefixes.
	starredChoice = regexp.MustCompile(`^(\([\w.|-]+\))\*$`)
	// plainDot is a dot that only a name's own would explain.
	plainDot = regexp.MustCompile(`\.\w`)
)

// asExpression returns the regular expression that a pattern stands for, and refuses one that reads two ways.
func asExpression(typed string) (string, error) {
	if strings.TrimSpace(typed) == "" {
		return "", errors.New("the pattern is empty")
	}
	if choice := starredChoice.FindStringSubmatch(typed); choice != nil {
		return "", fmt.Errorf("its * is ambiguous: write %s.* for names that begin so, or %[1]s+ for a repetition", choice[1])
	}
	tokens := patternToken.FindAllString(typed, -1)
	found := map[reading]bool{}
	previous := ""
	for _, token := range tokens {
		if strings.HasPrefix(token, "[!") {
			return "", errors.New(`[! means "none of" only in a shell: write [^ for that, or [\! for the sign itself`)
		}
		found[readToken(previous, token)] = true
		previous = token
	}
	switch {
	case found[onlyGlob] && (!found[onlyExpression] || (dottedGlob.MatchString(typed) && plainDot.MatchString(typed))):
		return globAsExpression(tokens), nil
	case found[onlyGlob]:
		return "", mixedError(tokens)
	case found[ambiguous] && (!expressionSign.MatchString(typed) || lastSeparator.MatchString(typed)):
		return "", fmt.Errorf("its ? is ambiguous: write %s for any one character, or %s for an optional one",
			respell(tokens, ambiguous, func(string) string { return "." }), asOptional(tokens))
	default:
		return typed, nil
	}
}

var globSigns = strings.NewReplacer(".", `\.`, "*", ".*", "?", ".")

func globAsExpression(tokens []string) string {
	var source strings.Builder
	for _, token := range tokens {
		if strings.ContainsAny(token[:1], ".*?") {
			token = globSigns.Replace(token)
		}
		source.WriteString(token)
	}
	return source.String()
}

// respell changes the parts of one reading.
func respell(tokens []string, kind reading, change func(token string) string) string {
	changed, previous := slices.Clone(tokens), ""
	for i, token := range tokens {
		if readToken(previous, token) == kind {
			changed[i] = change(token)
		}
		previous = token
	}
	return strings.Join(changed, "")
}

// asOptional puts brackets around each character before a ambiguous ?.
func asOptional(tokens []string) string {
	changed := slices.Clone(tokens)
	for i := 1; i < len(tokens); i++ {
		if readToken(tokens[i-1], tokens[i]) == ambiguous {
			changed[i-1] = "(" + tokens[i-1] + ")"
		}
	}
	return strings.Join(changed, "")
}

func mixedError(tokens []string) error {
	expression := respell(tokens, onlyGlob, func(token string) string { return globSigns.Replace(token) })
	hasGlob := true
	glob := respell(tokens, onlyExpression, func(token string) string {
		hasGlob = hasGlob && token == ".*"
		return "*"
	})
	if !hasGlob {
		return fmt.Errorf("it mixes a glob with a regular expression: write the expression %s", expression)
	}
	return fmt.Errorf("it mixes a glob with a regular expression: write the glob %s or the expression %s (a dot itself is [.])",
		glob, expression)
}
