package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var (
	errReplaced = errors.New("another copy now leads the cluster")
	errPooled   = errors.New("the connection does not keep its session: connect directly, or through a pool in session mode")
	errAway     = errors.New("it cannot be reached: check that PostgreSQL is running, and the address")
)

// fixes are for PostgreSQL's error codes.
var fixes = map[string]string{
	"28000": "check the user, and pg_hba.conf",
	"28P01": "check the user and the password",
	"3D000": "create the database",
	"3F000": "let the user create tables in the schema " + schemaName,
	"42501": "make the user the owner of the database, or of a schema in it named " + schemaName,
	"42P07": "the schema " + schemaName + " is another program's: name another database",
	"42704": "Headway needs PostgreSQL 14 or later",
	"25006": "name the primary, or list all hosts and add target_session_attrs=read-write",
	"53100": "make room, or lower --retention",
	"53300": "raise max_connections",
}

// inDatabaseWords leaves out what differs between attempts, such as a local port.
func inDatabaseWords(err error) error {
	for _, ours := range []error{errReplaced, errPooled, errNewer, errOlder, errStandby, errNoRights, errTooOld, fs.ErrNotExist} {
		if errors.Is(err, ours) {
			return err
		}
	}
	if refusal, found := errors.AsType[*pgconn.PgError](err); found && !strings.HasPrefix(refusal.Code, "57P") { // Stopping or starting.
		if fix := fixes[refusal.Code]; fix != "" {
			return fmt.Errorf("%s: %s", refusal.Message, fix)
		}
		return errors.New(refusal.Message)
	}
	if untrusted, found := errors.AsType[*tls.CertificateVerificationError](err); found {
		return fmt.Errorf("%w: check sslrootcert", untrusted.Err)
	}
	if unknown, found := errors.AsType[*net.DNSError](err); found {
		return fmt.Errorf("its host %s cannot be looked up", unknown.Name)
	}
	switch {
	case errors.Is(err, errDamaged):
		return errors.New("a row is corrupt: restore a backup")
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, errSlow):
		return errors.New("it does not answer in time")
	case strings.Contains(err.Error(), "server refused TLS"):
		return errors.New("it does not offer TLS: check sslmode")
	default:
		return errAway
	}
}

// isBadText is for a filter with bytes that PostgreSQL takes in no text. No row can match it.
func isBadText(err error) bool {
	refusal, found := errors.AsType[*pgconn.PgError](err)
	return found && refusal.Code == "22021"
}
