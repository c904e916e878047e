package headway

import (
	"errors"
	"time"

	"github.com/headway/headway/internal/consume"
	"github.com/headway/headway/internal/setting"
)

// ShedPolicy lets a consumer that is behind pass over records that the program
// can do without. It is off unless Sheddable is set. Shed records are counted
// in Stats and logged, and no other record is ever passed over.
type ShedPolicy struct {
	// Sheddable reports whether a record may be shed. It is asked only of those that
	// have themselves waited longer than After since they were published.
	Sheddable func(*Record) bool
	After     time.Duration
	// Keep is the share of those records, from 0 to below 1, that is handled all the
	// same, as a random sample.
	Keep float64
	// Topic is where the rest are moved to, for later. Without one they are dropped.
	Topic string
}

func (p ShedPolicy) check(r setting.Reader) error {
	switch {
	case p.Sheddable == nil && (p.After != 0 || p.Keep != 0 || p.Topic != ""):
		return errors.New("Config.Shed has no Sheddable function, so nothing would be shed: set one, or leave Config.Shed zero")
	case p.Sheddable != nil && p.After == 0:
		return r.Errorf("%s is zero: say how long a record must have waited before it may be shed", setting.ShedAfter)
	case p.Keep >= 1:
		return r.Errorf("%s is %v: give a share below 1, such as 0.1 to keep a tenth", setting.ShedKeep, p.Keep)
	default:
		return errors.Join(checkDuration(r, setting.ShedAfter, p.After), checkCount(r, setting.ShedKeep, p.Keep))
	}
}

func (p ShedPolicy) shedding() consume.Shedding {
	return consume.Shedding{Sheddable: onRecord(p.Sheddable), After: p.After, Keep: p.Keep, Postpone: p.Topic != ""}
}
