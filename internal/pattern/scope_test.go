package pattern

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
		var f Filter
		if err := f.Include.Set(typed); err != nil {
			t.Fatal(err)
		}
		got, prefixes := f.Scope()
		for _, prefix := range prefixes {
			got = append(got, prefix+"*")
		}
		slices.Sort(got)
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", typed, got, want)
		}
	}
}
