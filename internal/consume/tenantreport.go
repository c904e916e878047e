package consume

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/internal/consume/lifecycle"
	"github.com/headway/headway/internal/maybe"
	"github.com/headway/headway/internal/setting"
	"github.com/headway/headway/internal/vitals"
)

// TenantApart is a tenant for whose records the others do not wait, in all the lanes where that is so.
type TenantApart struct {
	lifecycle.Apart
	Lanes int
}

// TenantsApart joins those of the lanes. The ones with the most records come first.
func TenantsApart(lanes []lifecycle.State) []TenantApart {
	byID := map[uint64]TenantApart{}
	for i := range lanes {
		for _, a := range lanes[i].Apart {
			sum, known := byID[a.ID]
			if known {
				a.Records += sum.Records
				a.Trouble, a.Since = max(a.Trouble, sum.Trouble), min(a.Since, sum.Since)
				a.Published = min(cmp.Or(a.Published, sum.Published), cmp.Or(sum.Published, a.Published))
			}
			byID[a.ID] = TenantApart{a, sum.Lanes + 1}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b TenantApart) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.ID, b.ID))
	})
}

func hasDown(lane lifecycle.State) bool {
	return slices.ContainsFunc(lane.Apart, func(a lifecycle.Apart) bool { return a.Trouble == lifecycle.Down })
}

func tenantVitals(s lifecycle.TenancyState, now time.Duration) maybe.Option[vitals.Tenants] {
	if len(s.Apart) == 0 && !s.Proving {
		return maybe.Option[vitals.Tenants]{}
	}
	v := vitals.Tenants{Front: s.Front, Proving: s.Proving, AtBound: s.AtBound}
	if s.FrontPublished != 0 {
		v.FrontPublished = time.Unix(0, s.FrontPublished)
	}
	counts := [...]*int{lifecycle.Flooding: &v.Flooding, lifecycle.Blocked: &v.Blocked, lifecycle.Down: &v.Down}
	for _, a := range s.Apart {
		*counts[a.Trouble]++
		v.Records += a.Records
		v.For = max(v.For, now-a.Since)
	}
	return maybe.Some(v)
}

// reportTenants makes a problem of those that are down, unless all are, and logs the others now and then.
func (e *Engine) reportTenants(lanes []lifecycle.State, allDown bool) {
	if !e.settings.Tenants {
		return
	}
	var down, behind []TenantApart
	for _, t := range TenantsApart(lanes) {
		if t.Trouble == lifecycle.Down {
			down = append(down, t)
		} else {
			behind = append(behind, t)
		}
	}
	var outage error
	if len(down) > 0 && !allDown {
		outage = fmt.Errorf("every call fails or hangs for %s; other tenants are handled", nameTenants(down))
	}
	e.SetProblem("tenants", OfKind(ErrOutage, outage))
	if len(behind) > 0 {
		e.warnings.behind.Do(func() {
			e.settings.Logger.Warn("tenants are left behind, and catch up as fast as their share of the workers allows",
				"tenants", nameTenants(behind))
		})
	}
	e.reportFunction(lanes)
}

// reportFunction tells each of these once, since they last.
func (e *Engine) reportFunction(lanes []lifecycle.State) {
	name := e.settings.Reader.Name(setting.Tenant)
	for i := range lanes {
		lane := &lanes[i]
		if lane.SharedKeys {
			e.warnings.sharedKeys.Do(func() {
				e.settings.Logger.Warn(name+" gives two tenants for one key; to keep its order, tenants may now wait for one another",
					"topic", lane.Topic, "partition", lane.Partition)
			})
		}
		if lane.Disproved {
			e.warnings.disproved.Do(func() {
				e.settings.Logger.Warn("the last owner left tenants behind, but "+name+" or the log has changed since; "+
					"everyone's records from there on run again", "topic", lane.Topic, "partition", lane.Partition)
			})
		}
	}
}

func nameTenants(tenants []TenantApart) string {
	const named = 5
	var names []string
	for _, t := range tenants[:min(len(tenants), named)] {
		names = append(names, fmt.Sprintf("%q (%d records)", t.Name, t.Records))
	}
	if more := len(tenants) - named; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return strings.Join(names, ", ")
}
