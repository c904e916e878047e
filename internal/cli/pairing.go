package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
)

// Most settings outrank each other one by one. A cluster's name and its login do not: each belongs to the address that
// it was given with. To know that address, a place is read again by itself.

func newConnection() *source {
	s, flags := new(source), pflag.NewFlagSet("connection", pflag.ContinueOnError)
	s.addConnectionFlags(flags)
	s.rabbit.addFlags(flags)
	return s
}

// fileAlone is how a cluster would be reached with no flag and no variable.
func fileAlone(entry, top config.Section) *source {
	s := newConnection()
	s.entry, s.top = entry, top
	// A bad value is reported where it is used.
	_, _ = s.takeSection(entry, fileEntry), s.takeSection(top, fileTop)
	return s
}

// variablesAlone is how a cluster would be reached with no flag and no file.
func (s *source) variablesAlone() *source {
	alone := newConnection()
	alone.getenv = s.getenv
	_ = readEnvironment(alone.flags, s.getenv) // These flags take any text.
	return alone
}

// addresses returns the brokers, or RabbitMQ's URL, of a source that has been resolved.
func (s *source) addresses() []string {
	if s.watchesQueues() {
		return []string{s.rabbit.address.URL}
	}
	return s.brokers
}

// overlap reports whether two lists are of one cluster, for which one broker in common is enough.
func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(one string) bool {
		return slices.ContainsFunc(b, func(other string) bool { return strings.EqualFold(one, other) })
	})
}

// addressSetting returns the level and the origin of the setting that says where the cluster is.
func (s *source) addressSetting() (level, string) {
	name := "bootstrap-server"
	switch {
	case s.watchesQueues():
		name = "rabbitmq"
	case s.brokersFromClient:
		return s.securityLevel(), s.security.origin
	case !s.namesBroker():
		return unset, "the default"
	}
	return levelOf(s.flags, name), origin(s.flags, name)
}

// addressesInFile returns where the file alone puts this cluster, if anywhere.
func (s *source) addressesInFile() ([]string, error) {
	alone := fileAlone(s.entry, s.top)
	if alone.namesRabbit() {
		address, err := rabbitmq.ParseAddress(alone.rabbit.url)
		return []string{address.URL}, err
	}
	if levelOf(alone.flags, "bootstrap-server") == fileEntry { // The client's settings, which may not load, have no say.
		return parseBrokers(strings.Join(alone.bootstrap, ","))
	}
	if err := alone.resolveBrokers(); err != nil || !alone.namesBroker() {
		return nil, err
	}
	return alone.brokers, nil
}

// checkName refuses to give one cluster's name to the brokers of another.
func (s *source) checkName() error {
	at, where := s.addressSetting()
	if at < environment && s.securityLevel() == commandLine {
		if replaced := s.variablesAlone(); replaced.resolveBrokers() == nil && replaced.namesBroker() && !overlap(replaced.brokers, s.brokers) {
			return fmt.Errorf("%s replaces %s, which says where the cluster is (%s): drop it, or add --bootstrap-server",
				s.security.origin, replaced.security.origin, replaced.brokers[0])
		}
	}
	if len(s.listed) == 0 {
		return s.checkUnlisted(at, where)
	}
	if at == fileEntry || (at == fileTop && s.securityLevel() < environment) {
		return nil
	}
	own, err := s.addressesInFile()
	switch {
	case err != nil:
		return fmt.Errorf("%s: cluster %s: %w", s.entry.Place, s.name(), err)
	case len(own) == 0 && len(s.listed) > 1 && at != commandLine:
		return fmt.Errorf("%s: cluster %s has no bootstrap-server or rabbitmq", s.entry.Place, s.name())
	case len(own) == 0 || overlap(own, s.addresses()):
		return nil
	case at <= fileTop:
		return fmt.Errorf("%s replaces the client's settings that say where cluster %s is (%s): drop it, or add bootstrap-server at %s",
			s.security.origin, s.name(), own[0], s.entry.Place)
	}
	return fmt.Errorf("cluster %s is at %s (%s), but %s names %s, which may be another: %s, or drop --config and --cluster",
		s.name(), own[0], s.entry.Place, where, s.addresses()[0], howToDrop(at, where))
}

// checkUnlisted is checkName without a list of clusters. There, --cluster cannot choose one. It can only label an
// address that is given beside it, or the one address that serve has.
func (s *source) checkUnlisted(at level, where string) error {
	var own []string
	if at >= environment || s.securityLevel() >= environment {
		own, _ = s.addressesInFile() // What is replaced need not load.
	}
	replaced := len(own) > 0 && !overlap(own, s.addresses())
	switch {
	case replaced && at == unset:
		return fmt.Errorf("%s replaces the client's settings that say where the cluster is (%s): drop it, or add bootstrap-server",
			s.security.origin, own[0])
	case s.cluster != "" && levelOf(s.flags, "cluster") != at && (replaced || !s.serving):
		return fmt.Errorf("%s names %s, but no --config file lists that under clusters, and %s names %s, which may be another: "+
			"list it there, give the name and the address in the same place, or drop the name",
			origin(s.flags, "cluster"), s.cluster, where, s.addresses()[0])
	}
	return nil
}

func howToDrop(at level, where string) string {
	if at == environment {
		return "unset " + where
	}
	return "drop " + where
}

// checkLoginVariable keeps a secret that the client's settings left to a variable, as to a JAAS file in KAFKA_OPTS,
// from a cluster that it may not have been set for.
func (s *source) checkLoginVariable() error {
	variable := s.security.LoginVariable
	if variable == "" {
		return nil
	}
	advice := "put this cluster's own in sasl.jaas.config, in " + s.security.origin
	if kafkas := slices.DeleteFunc(slices.Clone(s.listed), (*source).namesRabbit); len(kafkas) > 1 {
		return fmt.Errorf("cluster %s would log in with the secret from %s, which is for one cluster, but %s has several: %s",
			s.name(), variable, s.configFile, advice)
	}
	own, _ := parseBrokers(strings.Join(s.variablesAlone().bootstrap, ","))
	if len(own) == 0 && s.securityLevel() == commandLine {
		own, _ = s.addressesInFile() // What is replaced need not load.
	}
	if len(own) == 0 || overlap(own, s.brokers) {
		return nil
	}
	_, where := s.addressSetting()
	return fmt.Errorf("the secret from %s is for %s, but %s names %s, which may be another cluster: %s", variable, own[0], where, s.brokers[0], advice)
}

// loginFromOutside names the flag or variable whose login goes to an address that the file chose, if there is one.
func (s *source) loginFromOutside() string {
	switch at, _ := s.addressSetting(); {
	case at >= environment:
	case s.watchesQueues() && s.rabbit.password.at >= environment:
		return s.rabbit.password.origin
	case s.security.secured() && s.securityLevel() >= environment:
		return s.security.origin
	default:
		return s.security.LoginVariable
	}
	return ""
}

// checkLoginsStay is for a reload, which can change the file but not the flags and variables. A login in those was
// given for the address that the file had at the start.
func (s *source) checkLoginsStay(first *source) error {
	for _, cluster := range s.each() {
		login := cluster.loginFromOutside()
		hadIt := func(earlier *source) bool {
			logins := []string{earlier.rabbit.password.origin, earlier.security.origin, earlier.security.LoginVariable}
			return slices.Contains(logins, login) && overlap(earlier.addresses(), cluster.addresses())
		}
		if login != "" && !slices.ContainsFunc(first.each(), hadIt) {
			return fmt.Errorf("%s was not given for %s: restart to use it there, or give cluster %s a login of its own in the file",
				login, cluster.addresses()[0], cluster.name())
		}
	}
	return nil
}
