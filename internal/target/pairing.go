package target

import (
	"fmt"
	"strings"

	"github.com/headway/headway/internal/config"
	"github.com/headway/headway/internal/flagset"
	"github.com/headway/headway/internal/monitor/observe/rabbitmq"
)

// Most settings outrank each other one by one. A cluster's name and its login do not: each belongs to the address that
// it was given with. To know that address, a place is read again by itself.

// malformedAddress stands for an address that was given but cannot be parsed. It equals no real one, so the login
// beside it is not taken to be for any broker.
const malformedAddress = "a malformed address"

// givenBrokers parses brokers that are only compared with those in use.
func givenBrokers(typed []string) []string {
	if len(typed) == 0 {
		return nil
	}
	brokers, err := ParseBrokers(strings.Join(typed, ","))
	if err != nil {
		return []string{malformedAddress}
	}
	return brokers
}

func newConnection() *settings { return declare(flagset.New(), Command{Kafka: true, RabbitMQ: true}) }

// fileAlone is how a cluster would be reached with no flag and no variable.
func fileAlone(entry, top config.Section) *settings {
	s := newConnection()
	s.entry, s.top = entry, top
	// A bad value is reported where it is used.
	_ = s.readSection(entry, flagset.FileEntry)
	_ = s.readSection(top, flagset.FileTop)
	return s
}

// variablesAlone is how a cluster would be reached with no flag and no file.
func (r *Resolver) variablesAlone() *settings {
	s := newConnection()
	_ = s.flags.ReadEnvironment(r.getenv) // These flags take any text.
	return s
}

// addressesInFile returns where the file alone puts a cluster, if anywhere.
func (r *Resolver) addressesInFile(s *settings) ([]string, error) {
	alone := fileAlone(s.entry, s.top)
	if alone.namesRabbitMQ() {
		address, err := rabbitmq.ParseAddress(alone.rabbit.url)
		return []string{address.URL}, err
	}
	if alone.level(brokersFlag) == flagset.FileEntry { // The client's settings, which may not load, have no say.
		return ParseBrokers(strings.Join(alone.bootstrap, ","))
	}
	k, err := r.resolveKafka(alone)
	if err != nil || !k.origin.Given() {
		return nil, err
	}
	return k.Brokers, nil
}

// replacedAddresses is addressesInFile for settings that others outrank, and that therefore need not load.
func (r *Resolver) replacedAddresses(s *settings) []string {
	if own, err := r.addressesInFile(s); err == nil {
		return own
	}
	alone := fileAlone(s.entry, s.top)
	switch {
	case alone.namesRabbitMQ():
		return []string{malformedAddress}
	case len(alone.bootstrap) > 0:
		return givenBrokers(alone.bootstrap)
	}
	replaced, _ := alone.loadClient() // Settings that do not load name no brokers.
	return givenBrokers(replaced.Brokers)
}

// checkName refuses to give one cluster's name to the brokers of another.
func (r *Resolver) checkName(s *settings, broker Broker) error {
	address := broker.addressOrigin()
	if !address.OutsideFile() && s.clientLevel() == flagset.CommandLine {
		replaced, err := r.resolveKafka(r.variablesAlone())
		if err == nil && replaced.origin.Given() && !overlap(replaced.Brokers, broker.Addresses()) {
			return fmt.Errorf("%s replaces %s, which says where the cluster is (%s): drop it, or add --bootstrap-server",
				s.clientOrigin(), replaced.client.origin, replaced.Brokers[0])
		}
	}
	if len(r.listed) == 0 {
		return r.checkUnlistedName(s, broker)
	}
	if address.Level == flagset.FileEntry || (address.Level == flagset.FileTop && s.clientLevel() < flagset.Environment) {
		return nil
	}
	name, place := s.clusterName(), s.entry.Place
	own, err := r.addressesInFile(s)
	switch {
	case err != nil:
		return fmt.Errorf("%s: cluster %s: %w", place, name, err)
	case len(own) == 0 && len(r.listed) > 1 && address.Level != flagset.CommandLine:
		return fmt.Errorf("%s: cluster %s has no bootstrap-server or rabbitmq", place, name)
	case len(own) == 0 || overlap(own, broker.Addresses()):
		return nil
	case address.Level <= flagset.FileTop:
		return fmt.Errorf("%s replaces the client's settings that say where cluster %s is (%s): drop it, or add bootstrap-server at %s",
			s.clientOrigin(), name, own[0], place)
	}
	return fmt.Errorf("cluster %s is at %s (%s), but %s names %s, which may be another: %s, or drop --config and --cluster",
		name, own[0], place, address, broker.Addresses()[0], howToDrop(address))
}

// checkUnlistedName is checkName without a list of clusters. There, --cluster cannot choose one. It can only label an
// address that is given beside it, or the one address that serve has.
func (r *Resolver) checkUnlistedName(s *settings, broker Broker) error {
	address := broker.addressOrigin()
	var own []string
	if address.OutsideFile() || s.clientLevel() >= flagset.Environment {
		own = r.replacedAddresses(s)
	}
	replaced := len(own) > 0 && !overlap(own, broker.Addresses())
	switch {
	case replaced && !address.Given():
		return fmt.Errorf("%s replaces the client's settings that say where the cluster is (%s): drop it, or add bootstrap-server",
			s.clientOrigin(), own[0])
	case s.name != "" && s.level(clusterFlag) != address.Level && (replaced || !r.command.Serves):
		return fmt.Errorf("%s names %s, but no --config file lists that under clusters, and %s names %s, which may be another: "+
			"list it there, give the name and the address in the same place, or drop the name",
			s.origin(clusterFlag), s.name, address, broker.Addresses()[0])
	}
	return nil
}

func howToDrop(origin flagset.Origin) string {
	if origin.Level == flagset.Environment {
		return "unset " + origin.Name
	}
	return "drop " + origin.Name
}
