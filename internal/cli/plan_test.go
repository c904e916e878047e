package cli

import (
	"strings"
	"testing"
)

func TestPlanTakesValuesAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	plain := headway(t, "plan", "--rate", "5000/s", "--peak", "3", "--handler-time", "20ms",
		"--record-size", "1500000", "--retention", "168h", "--hottest-key", "0.001")
	typed := headway(t, "plan", "--rate", "300k / min", "--peak", "3x", "--handler-time", "0.02 s",
		"--record-size", "1.5 MB", "--retention", "7d", "--hottest-key", "0.1%")
	if plain.exits(t, exitDone) != typed {
		t.Errorf("they differ:\n%s\n%s%s", plain.stdout, typed.stdout, typed.stderr)
	}
	mentions(t, typed.stdout, "Calls at once 375 15,000/s × 20ms ÷ 80% busy", "max.message.bytes", "--max-concurrency")

	for args, want := range map[string]string{
		"--rate 5000":                    `--rate="5000": it has no unit of time`,
		"--rate 1,500/s":                 "the comma is ambiguous",
		"--handler-time 20":              `--handler-time="20": 20 has no unit`,
		"--record-size 10Mb":             "bits or bytes",
		"--record-size 1.5 MB":           "MB was taken for a group",
		"--hottest-key 5":                "such as 0.1 or 10%",
		"--hottest-key 1":                "1% or 100%",
		"--retention 1M":                 "minutes or months",
		"--cpu-time 2s":                  "longer than the handler",
		"--peak 0.5":                     "1 or more",
		"--rate 1e9/s --handler-time 1h": "check the units",
	} {
		mentions(t, headway(t, strings.Fields("plan --rate 1/s --handler-time 1s "+args)...).exits(t, exitUsage).stderr, want)
	}
}

func TestPlanSaysWhatItCouldNotMeasure(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.commit(t, "billing", "orders", 100)
	live := []string{"plan", "-b", c.address, "--window", "200ms"}
	mentions(t, headway(t, append(live, "billing")...).exits(t, exitCouldNotTell).stderr, "give --rate")
	mentions(t, headway(t, append(live, "billing", "--rate", "9/s")...).exits(t, exitCouldNotTell).stderr, "give --handler-time")
	mentions(t, headway(t, append(live, "biling")...).exits(t, exitCouldNotTell).stderr, "could not be measured")
}
