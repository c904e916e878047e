package properties

import (
	"strings"
	"testing"
)

func TestJavaValues(t *testing.T) {
	for text, want := range map[string]string{
		"k = v ":                     "v",
		"k:=v":                       "=v",
		"\tk v w":                    "v w",
		"k":                          "",
		`k=a\\b\:\q\tc`:              "a\\b:q\tc",
		`k=\u00e9\ud83d\ude00\\u1`:   `é😀\u1`,
		"k=a\\\n   b\\\n#c":          "ab#c",
		"# note \\\nk=v":             "v",
		"k=a\\\\\n":                  `a\`,
		"k=a\\":                      "a",
		"k=a\\\n\n":                  "a",
		"k=a \\  \n  b":              "a b",
		`k.location=C:\users\t.jks`:  `C:\users\t.jks`,
		`k.location=C:\\users\\t.ks`: `C:\users\t.ks`,
	} {
		if got, err := parseJava(text, "f"); err != nil || len(got) != 1 || got[0].Value != want {
			t.Errorf("%q: got %+v, %v; want %q", text, got, err, want)
		}
	}
	got, err := parseJava("a=b\\\n c\\ \nssl.key.password=d", "f")
	if err != nil || len(got) != 2 || got[0].Value != "bc" || got[1].Place != "f:3" {
		t.Errorf("an escaped blank before another setting: got %+v, %v", got, err)
	}
}

// FuzzFile checks that a password reads back from either dialect, and that nothing panics.
func FuzzFile(f *testing.F) {
	f.Add("sasl.password=p\\q#1\nmetadata.broker.list=a\\:1")
	f.Add("sasl.jaas.config: M required \\ \n a=\"\\u00e9\";")
	f.Fuzz(func(t *testing.T, text string) {
		for _, dialect := range []Dialect{Java, Kcat} {
			properties, _ := parse([]byte(text), "f", dialect)
			newSet(NewInputs()).addAll(properties)
		}
		password := trim(text)
		if strings.ContainsAny(password, "\r\n") {
			return
		}
		for escaped, parse := range map[*strings.Replacer]func(text, path string) ([]Property, error){
			strings.NewReplacer(`\`, `\\`):            parseJava,
			strings.NewReplacer(":", `\:`, "=", `\=`): parseKcat,
		} {
			got, err := parse("sasl.password="+escaped.Replace(password), "f")
			if err != nil || len(got) != 1 || got[0].Value != password {
				t.Fatalf("%q became %+v, %v", password, got, err)
			}
		}
	})
}
