package phrase

import (
	"github.com/headway/headway/internal/human"
	"github.com/headway/headway/internal/monitor/report"
)

// Objective is a time, and the topic that it is for unless that is empty.
func Objective(seconds float64, topic string) string {
	if topic == "" {
		return human.Seconds(seconds)
	}
	return human.Seconds(seconds) + " for topic " + topic
}

// Yardstick goes beside a group's time lag. That may be another topic's than the one which is judged, so the latter's is given too.
func Yardstick(g *report.Group) string {
	objective := "objective " + human.Seconds(g.ObjectiveSeconds)
	if g.ObjectiveTopic == "" {
		return objective
	}
	return TimeLag(g.JudgedTimeLag()) + " on " + g.ObjectiveTopic + ", " + objective
}
