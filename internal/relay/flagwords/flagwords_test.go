package flagwords

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../../.."

// messages returns the strings in the packages whose words a relay passes on.
func messages(t *testing.T) (all []string) {
	t.Helper()
	for _, dir := range []string{".", "kafka", "rabbitmq", "internal/consume", "internal/consume/*feed", "internal/monitor/assess"} {
		paths, _ := filepath.Glob(filepath.Join(root, dir, "*.go"))
		if len(paths) == 0 {
			t.Fatalf("%s has no Go files", dir)
		}
		for _, path := range paths {
			// Those of kafka/options.go are about client options that no flag can set.
			if strings.HasSuffix(path, "_test.go") || path == filepath.Join(root, "kafka/options.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value)
					all = append(all, text)
				}
			}
		}
	}
	return all
}

func TestEveryEntryRewordsSomeMessage(t *testing.T) {
	unused := maps.Clone(flags)
	maps.Copy(unused, phrases)
	for _, message := range messages(t) {
		for _, match := range entry.FindAllString(message, -1) {
			delete(unused, match)
		}
	}
	for text := range unused {
		t.Errorf("no message has %q any more: correct its entry, or remove it", text)
	}
}

// notForARelay are parts of the messages that only a Go program can bring about.
var notForARelay = []string{
	"the source is nil", "BatchError names index", "Config.Batch is set", "Config.Shed has no Sheddable", "PublishedAt",
	"Config.Ordering is %d", "Source.Protocol is %d", "kgo.FetchMinBytes", "kgo.AllowAutoTopicCreation",
}

// kafkaOperation is the name of a right in Kafka's ACLs, and only looks like one of Go's.
const kafkaOperation = "DescribeConfigs"

func TestNoMessageKeepsAGoName(t *testing.T) {
	goName := regexp.MustCompile(`\b(Config|Source|headway|kafka|kgo)\.[A-Z]\w*|\b[A-Z][a-z]+([A-Z][a-z]+)+\b|\b(Permanent|Unavailable)\b`)
	unused := slices.Clone(notForARelay)
	for _, message := range messages(t) {
		within := func(part string) bool { return strings.Contains(message, part) }
		if slices.ContainsFunc(notForARelay, within) {
			unused = slices.DeleteFunc(unused, within)
		} else if name := goName.FindString(strings.ReplaceAll(Of(message), kafkaOperation, "")); name != "" {
			t.Errorf("a relay would speak of %s in %q: add an entry, or add it to notForARelay", name, message)
		}
	}
	if len(unused) > 0 {
		t.Errorf("no message has %q any more", unused)
	}
}

func TestEveryFlagIsTheRelays(t *testing.T) {
	reference, err := os.ReadFile(filepath.Join(root, "docs/commands.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, relay, _ := strings.Cut(string(reference), "\n## headway relay\n")
	relay, _, _ = strings.Cut(relay, "\n## ")
	words := slices.AppendSeq(slices.Collect(maps.Values(flags)), maps.Values(phrases))
	for _, flag := range regexp.MustCompile(`--[a-z-]+`).FindAllString(strings.Join(words, " "), -1) {
		if !regexp.MustCompile(flag + `[^a-z-]`).MatchString(relay) {
			t.Errorf("relay has no %s", flag)
		}
	}
}

func TestOnlyWholeNamesAndLeadingPrefixesChange(t *testing.T) {
	for message, want := range map[string]string{
		"headway: kafka: Source.MaxFetchBytes (9) is above MaxBufferBytes": "--max-fetch (9) is above --max-buffer",
		"the service answered 500: kafka: AppConfig.Key, Config.Keystore":  "the service answered 500: kafka: AppConfig.Key, Config.Keystore",
	} {
		if got := Of(message); got != want {
			t.Errorf("%q becomes %q, want %q", message, got, want)
		}
	}
}
