package target

import (
	"slices"
	"strings"
	"testing"
)

func TestBrokersAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"kafka":                                "kafka:9092",
		" a:1 , b:2,\n":                        "a:1 b:2",
		"bootstrap-server:9092":                "bootstrap-server:9092",
		"a:1 b:2 a:1":                          "a:1 b:2",
		"PLAINTEXT://a:1,kafka://my_broker:2/": "a:1 my_broker:2",
		"PLAINTEXT://:9093":                    "localhost:9093",
		"[::1]:1,[::1],[fe80::2%eth0]":         "[::1]:1 [::1]:9092 [fe80::2%eth0]:9092",
	} {
		if got, err := ParseBrokers(typed); err != nil || strings.Join(got, " ") != want {
			t.Errorf("ParseBrokers(%q) = %q, %v; want %s", typed, got, err, want)
		}
	}
	for typed, cause := range map[string]string{
		",,": "no address", "9092": "no host", "a:99999": "port", "a:0": "port", "a:x": "port",
		"a:1:2": "not an address", "a/b": "not an address", "::1:9092": "[ADDRESS]:PORT", "a:": "port",
		"a:1;b:2": "commas between", `["a:1", "b:2"]`: "not an address",
		"bootstrap.servers=a:1": "not an address", "bootstrap.servers = a:1": "not an address", "bootstrap.servers: a:1": "port",
		"https://a": "web address", "kafka://me:hunter2@a:1": "password",
		"a:1 sasl.password=hunter2": "not an address", "a:1,password=hunter2": "not an address",
	} {
		if got, err := ParseBrokers(typed); err == nil || !strings.Contains(err.Error(), cause) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseBrokers(%q) = %q, %v; want an error with %q", typed, got, err, cause)
		}
	}
}

func FuzzParseBrokers(f *testing.F) {
	for _, seed := range []string{"a:1, b", "PLAINTEXT://[::1]:9092/", `["a:1"]`, "fe80::1%eth0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		brokers, err := ParseBrokers(typed)
		if err != nil {
			return
		}
		// Suggested commands repeat the clean form, so it must mean the same.
		if again, err := ParseBrokers(strings.Join(brokers, ",")); err != nil || !slices.Equal(again, brokers) {
			t.Fatalf("%q reads as %q, which reads as %q, %v", typed, brokers, again, err)
		}
	})
}

func TestParseBrokerListen(t *testing.T) {
	for typed, want := range map[string]string{
		"": "127.0.0.1:0", "9092": "127.0.0.1:9092", ":19092": "127.0.0.1:19092",
		"localhost": "localhost:9092", "[::1]:0": "[::1]:0", "0.0.0.0:9092": "", "a:1,b:2": "",
	} {
		if got, err := ParseBrokerListen(typed); got != want || (err != nil) != (want == "") {
			t.Errorf("ParseBrokerListen(%q) = %q, %v; want %q", typed, got, err, want)
		}
	}
}
