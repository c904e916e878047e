package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestPatterns(t *testing.T) {
	all := []string{"shop", "shop-eu", "shop-us", "workshop-eu", "orders.dlq", "orders-dlq", "$Default", "a\nb", "g\xff"}
	for typed, want := range map[string][]string{
		"shop":          {"shop"},
		"shop-*":        {"shop-eu", "shop-us"},
		"shop-.*":       {"shop-eu", "shop-us"},
		"shop-??":       {"shop-eu", "shop-us"},
		"^shop-*":       {"shop-eu", "shop-us"},
		"shop-[a-f]*u":  {"shop-eu"},
		"*-eu":          {"shop-eu", "workshop-eu"},
		"*.dlq":         {"orders.dlq"},
		"shop|work*":    {"shop", "workshop-eu"},
		"shop(-eu)?":    {"shop", "shop-eu"},
		"(shop|work)-*": {"shop-eu", "shop-us"},
		`shop-\w*`:      {"shop-eu", "shop-us"},
		"$Default":      {"$Default"},
		"a.b":           {"a\nb"},
		`g\xff`:         {"g\xff"},
		"*":             all,
	} {
		var f Filter
		if err := f.Include.Set(typed); err != nil {
			t.Errorf("%s: %v", typed, err)
			continue
		}
		if got := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !f.Wants(name) }); !slices.Equal(got, want) {
			t.Errorf("%s matches %q, want %q", typed, got, want)
		}
	}
}

func TestAPatternThatReadsTwoWaysIsRefusedWithBothSpellings(t *testing.T) {
	for typed, want := range map[string]string{
		"shop-*|bill-.*": "the glob shop-*|bill-* or the expression shop-.*|bill-.*",
		".*-eu-*":        "the glob *-eu-* or the expression .*-eu-.*",
		"shop-??|b.*":    "the glob shop-??|b* or the expression shop-..|b.*",
		"shop-*|bill-.+": "write the expression shop-.*|bill-.+",
		"shop-*(-eu)?":   "write the expression shop-.*(-eu)?",
		"app-?":          "write app-. for any one character, or app(-)? for an optional one",
		"worker?":        "write worker. for any one character, or worke(r)? for",
		"app-?|bill-.*":  "write app-.|bill-.* for any one character",
		"app-[!0-9]*":    "write [^",
		"(shop|bill)*":   "write (shop|bill).* for names that begin so, or (shop|bill)+ for",
	} {
		if _, err := Parse(typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", typed, err, want)
		}
	}
}

func TestAPatternWithOneReadingKeepsIt(t *testing.T) {
	for _, c := range [][3]string{ // The pattern, a name that it matches, and one that it does not.
		{"*.dlq.*", "a.dlq.b", "a.dlq-b"},
		{"(?i)shop-*", "SHOP-eu", "xishop-eu"},
		{`shop-*-\d+`, "shop-eu-12", "shop-eu-x"},
		{"app-?-*", "app-1-x", "app-x"},
		{`orders?-\d+`, "order-1", "ordersx-1"},
		{"app(-)?", "app", "app-1"},
		{"app[0-9]?", "app", "app12"},
		{"a.*?b", "axxb", "axx"},
		{"[[:alpha:]]*", "abc", "a1"},
	} {
		p, err := Parse(c[0])
		if err != nil || !p.Match(c[1]) || p.Match(c[2]) {
			t.Errorf("%s should match %s and not %s: %v", c[0], c[1], c[2], err)
		}
	}
}

func FuzzParsePattern(f *testing.F) {
	for _, seed := range []string{"shop-*|bill-.*", "app-?", `(?i)\pL{2}[^a]*`, "(a{30}){30}7"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if tokens := patternToken.FindAllString(typed, -1); strings.Join(tokens, "") != typed {
			t.Fatalf("%q is split into %q", typed, tokens)
		}
		if p, err := Parse(typed); err == nil && regexp.QuoteMeta(typed) == typed && !p.Match(typed) {
			t.Fatalf("%q does not match itself", typed)
		}
	})
}
