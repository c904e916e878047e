package rabbitmq

import (
	"errors"
	"net/url"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for typed, want := range map[string]Address{
		"rabbit\r\n":                             {URL: "http://rabbit:15672"},
		"[::1]":                                  {URL: "http://[::1]:15672"},
		"bob@rabbit:80":                          {URL: "http://rabbit:80", User: "bob"},
		"HTTPS://rabbit/mq/api/":                 {URL: "https://rabbit/mq"},
		"http://rabbit:15672/#/queues/%2F/a%40b": {URL: "http://rabbit:15672"},
		"http://corp%5Csvc:a%2F@b@rabbit":        {URL: "http://rabbit", User: `corp\svc`, Password: "a/@b"},
	} {
		if got, err := ParseAddress(typed); err != nil || got != want {
			t.Errorf("%q: got %+v, %v, want %+v", typed, got, err, want)
		}
	}
	for typed, want := range map[string]error{
		"amqp://rabbit": errAMQP, "ftp://rabbit": errNotHTTP, "": errMalformed, "http://a,b": errMalformed, "rabbit:port": errMalformed,
		"http://svc:12/34@rabbit": errMalformed, "http://svc:12#34@rabbit": errMalformed, "http://svc:100%@rabbit": errMalformed,
		"http:/rabbit:15672": errMalformed, "http://rabbit:": errMalformed,
	} {
		if _, err := ParseAddress(typed); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", typed, err, want)
		}
	}
}

func FuzzAnAddressNeverShowsItsPassword(f *testing.F) {
	for _, password := range []string{"plain", "12/34", "a#b?c@d", "a@b/c", "%zz", "%41", "a:b", "a b"} {
		f.Add(password)
	}
	f.Fuzz(func(t *testing.T, password string) {
		want := Address{URL: "http://rabbit:15672", User: "svc", Password: password}
		login := url.UserPassword("svc", password).String()
		if got, err := ParseAddress("http://" + login + "@rabbit:15672/api/"); err != nil || got != want {
			t.Errorf("encoded: got %+v, %v", got, err)
		}

		// Unencoded, it is read as percent-encoding or refused in fixed words, but never taken for a host.
		got, err := ParseAddress("http://svc:" + password + "@rabbit:15672/api/")
		want.Password, _ = url.PathUnescape(password)
		if !errors.Is(err, errMalformed) && (err != nil || got != want) {
			t.Errorf("unencoded: got %+v, %v", got, err)
		}
	})
}
