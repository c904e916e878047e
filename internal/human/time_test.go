package human

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func nowIn(t testing.TB, zone string) time.Time {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2027, 1, 5, 12, 0, 0, 0, time.UTC).In(location)
}

func TestParseTime(t *testing.T) {
	const berlin, losAngeles = "Europe/Berlin", "America/Los_Angeles"
	for _, c := range []struct{ zone, typed, want string }{
		{berlin, "2027-01-05T10:00:00Z", "2027-01-05T10:00:00Z"},
		{berlin, "2027-01-05t10:00:00.25-08:00", "2027-01-05T18:00:00.25Z"},
		{berlin, " 2027-01-05  10:00 utc ", "2027-01-05T10:00:00Z"},
		{berlin, "2027-01-05 10:00Z", "2027-01-05T10:00:00Z"},
		{berlin, "2027-01-05 10:00 +0530", "2027-01-05T04:30:00Z"},
		{berlin, "2027-01-05 10:00:07,5 UTC+2", "2027-01-05T08:00:07.5Z"},
		{berlin, "2027-01-05 10:00 local", "2027-01-05T09:00:00Z"},
		{berlin, "2026-07-05 10:00 Local", "2026-07-05T08:00:00Z"},
		{berlin, "2026-10-25 03:30 local", "2026-10-25T02:30:00Z"},
		{berlin, "2027-01-05 local", "2027-01-04T23:00:00Z"},
		{berlin, "3:10Z", "2027-01-05T03:10:00Z"},
		{berlin, "12:30 local", "2027-01-05T11:30:00Z"},
		{berlin, "12:30 UTC", "2027-01-04T12:30:00Z"},
		{berlin, "01:00+14:00", "2027-01-05T11:00:00Z"},
		{losAngeles, "23:50 local", "2027-01-05T07:50:00Z"},
		{losAngeles, "2h", "2027-01-05T10:00:00Z"},
		{losAngeles, "2 hours ago", "2027-01-05T10:00:00Z"},
		{"UTC", "2027-01-05 10:00", "2027-01-05T10:00:00Z"},
		{"UTC", "2027-01-05", "2027-01-05T00:00:00Z"},
		{"UTC", "03:10", "2027-01-05T03:10:00Z"},
	} {
		at, isAge, err := ParseTime(c.typed, nowIn(t, c.zone))
		if got := at.UTC().Format(time.RFC3339Nano); err != nil || got != c.want || isAge != strings.Contains(c.typed, "h") {
			t.Errorf("%q in %s is %s (an age: %t), %v; want %s", c.typed, c.zone, got, isAge, err, c.want)
		}
	}

	for _, c := range []struct{ zone, typed, want string }{
		{losAngeles, "2027-01-05 10:00", "'2027-01-05 10:00 local' for 2027-01-05T10:00:00-08:00 (2027-01-05T18:00:00Z), " +
			"or '2027-01-05 10:00 UTC' for 2027-01-05T10:00:00Z"},
		{berlin, "2027-01-05T10:00:00", "no zone"},
		{berlin, "2027-01-05", "no zone"},
		{berlin, "03:10", "no zone"},
		{"Europe/London", "2026-07-05 10:00", "no zone"},
		{berlin, "2026-10-25 02:30 local", "2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
		{berlin, "2026-03-29 02:30 local", "skipped"},
		{"UTC", "2027-02-30 10:00", "no such date"},
		{"UTC", "25:00", "no such date"},
		{"UTC", "10:00 CST", "an offset"},
		{"UTC", "10:00+25", "an offset"},
		{"UTC", "05/01/2027", "write an age"},
		{"UTC", "5", "write an age"},
		{"UTC", "local", "write an age"},
		{"UTC", "", "write an age"},
	} {
		if at, _, err := ParseTime(c.typed, nowIn(t, c.zone)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q in %s is %v, %v; want %q", c.typed, c.zone, at, err, c.want)
		}
	}
}

// Suggested commands repeat a time in RFC 3339, which must mean the same anywhere.
func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"2h", "03:10 local", "2027-01-05 10:00:00.5 +05:30", "2026-10-25 local"} {
		f.Add(seed)
	}
	here, there := nowIn(f, "Europe/Berlin"), nowIn(f, "Asia/Kolkata")
	f.Fuzz(func(t *testing.T, typed string) {
		at, _, err := ParseTime(typed, here)
		if err != nil || at.UTC().Year() < 0 || at.UTC().Year() > 9999 {
			return
		}
		if again, _, err := ParseTime(at.UTC().Format(time.RFC3339Nano), there); err != nil || !again.Equal(at) {
			t.Errorf("%q is %v, and then %v, %v", typed, at, again, err)
		}
	})
}
