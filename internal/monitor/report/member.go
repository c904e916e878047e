package report

import (
	"cmp"
	"unicode/utf8"
)

// Name is what people know a member by, apart from its host.
func (m Member) Name() string { return cmp.Or(m.InstanceID, m.ClientID, m.ID) }

// TellApart gives a Tag to each of a group's members whose name and host another has too.
func TellApart(members map[string]*Member) {
	const idEnd = 8
	bearers := make(map[[2]string]int, len(members))
	for _, m := range members {
		bearers[[2]string{m.Name(), m.Host}]++
	}
	for _, m := range members {
		if bearers[[2]string{m.Name(), m.Host}] > 1 {
			from := len(m.ID)
			for range idEnd {
				_, size := utf8.DecodeLastRuneInString(m.ID[:from])
				from -= size
			}
			m.Tag = m.ID[from:]
		}
	}
}

// Tagged adds its Tag, if it has one, to some words for it.
func (m Member) Tagged(words string) string {
	if m.Tag == "" {
		return words
	}
	return words + " (…" + m.Tag + ")"
}
