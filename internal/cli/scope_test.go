package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestAFiltersScopeCoversWhatItMatches(t *testing.T) {
	for typed, want := range map[string]string{
		"orders": "orders", "orders.v1": "orders.v1", "orders|order-log": "order-log orders", "app-[12]": "app-1 app-2",
		"shop-*": "shop-*", "shop-.*": "shop-*", `shop\..+`: "shop.*", "(eu|us)-shop-.*": "eu-shop-* us-shop-*",
		"$Default": "$Default", "*": "*", ".*-orders": "*", "(?i)shop": "*",
		"app-[^x]": "app-*", "a[0-9][0-9]|b.*": "a0* a1* a2* a3* a4* a5* a6* a7* a8* a9* b*",
	} {
		var f filter
		if err := f.include.Set(typed); err != nil {
			t.Fatal(err)
		}
		scope := f.scope()
		got := scope.Names
		for _, prefix := range scope.Prefixes {
			got = append(got, prefix+"*")
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", typed, got, want)
		}
	}
}
