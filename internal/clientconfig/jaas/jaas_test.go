package jaas

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		`M required a="x" b='y';`:                 `[{"a" "x"} {"b" "y"}]`,
		"M REQUIRED\n\ta = x\r\n b=true ;  ":      `[{"a" "x"} {"b" "true"}]`,
		`M optional;`:                             `[]`,
		`M required a="a\"b\\c;d=e+f" b='$x"';`:   `[{"a" "a\"b\\c;d=e+f"} {"b" "$x\""}]`,
		`M required a="\t\101\477\q" b="";`:       `[{"a" "\tA'7q"} {"b" ""}]`,
		`M required a="x"b="/* y */ // z";`:       `[{"a" "x"} {"b" "/* y */ // z"}]`,
		"M/* c */required a=x// b=y\n; // end":    `[{"a" "x"}]`,
		`M required a=https://x/y b=12{é}; # old`: `[{"a" "https://x/y"} {"b" "12{é}"}]`,
	} {
		module, err := Parse(text)
		if got := fmt.Sprintf("%q", module.Options); err != nil || module.Class != "M" || got != want {
			t.Errorf("%s: got %s %s, %v; want %s", text, module.Class, got, err, want)
		}
	}
}

func TestParseNamesTheCauseAndNoWord(t *testing.T) {
	for text, want := range map[string]string{
		``:                            "must start with",
		`hunter2`:                     "must start with",
		`"M required p='hunter2';"`:   "no quotes around the whole",
		`M required p="hunter2"`:      "semicolon is missing",
		`M required p="hunter2;`:      "not closed",
		`M required p="a"hunter2";`:   "not closed",
		`M required p=a hunter2;`:     "option 2 is not",
		`M required p=a;hunter2;`:     "more after the semicolon",
		`M required p=“hunter2”;`:     "typographic",
		`M required; N required p=x;`: "one login module",
		"M required" + strings.Repeat(" a=b", maxOptions+1) + ";": "at most 100",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestSection(t *testing.T) {
	const file = "// Logins\nClient { Z required a=b; };\nKafkaClient {\n  K required\n  keyTab=\"/k\";\n  P optional;\n};\n"
	got, err := Section(file, "KafkaClient")
	if want := []Module{{"K", []Option{{"keyTab", "/k"}}}, {Class: "P"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	_, err = Section(strings.Replace(file, "optional;", "optional", 1), "KafkaClient")
	if err == nil || !strings.HasPrefix(err.Error(), "line 7: the closing semicolon") {
		t.Errorf("got %v", err)
	}
}

// FuzzParse checks that any value survives quoting, and that what parses means the same when written again.
func FuzzParse(f *testing.F) {
	f.Add(`M required a="x\"\101" b='y' c=z; // end`)
	f.Add("KafkaClient { M optional /* c */ a=b; };")
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Section(text, "KafkaClient")
		modules := []Module{{"M", []Option{{"password", text}}}}
		if module, err := Parse(text); err == nil {
			modules = append(modules, module)
		}
		for _, module := range modules {
			var written strings.Builder
			fmt.Fprintf(&written, `"%s" required`, quote(module.Class))
			for _, option := range module.Options {
				fmt.Fprintf(&written, ` "%s"="%s"`, quote(option.Name), quote(option.Value))
			}
			if again, err := Parse(written.String() + ";"); err != nil || !reflect.DeepEqual(again, module) {
				t.Fatalf("%q became %q, %v", module, again, err)
			}
		}
	})
}
