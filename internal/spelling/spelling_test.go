package spelling

import "testing"

func TestNearest(t *testing.T) {
	if name, edits := Nearest("INTERVL", []string{"window", "interval", "intervla"}); name != "interval" || edits != 1 {
		t.Errorf("got %q at %d edits", name, edits)
	}
}

func TestSuggest(t *testing.T) {
	groups := []string{"orders-us", "orders-eu", "Billing", "nightly-export-v2", "nightly-export-v10", "ab"}
	for typed, want := range map[string]string{
		"biling\n":  "Billing",
		"orders-xx": "orders-eu",
		"export":    "nightly-export-v2",
		"ex":        "",
		"payments":  "",
	} {
		if got, ok := Suggest(typed, groups); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %t; want %q", typed, got, ok, want)
		}
	}
	if got, ok := Suggest("orders", nil); ok {
		t.Errorf("without candidates: got %q", got)
	}
}
