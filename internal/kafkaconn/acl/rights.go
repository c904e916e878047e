package acl

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headway/headway/internal/maybe"
)

// Rights are the operations on one resource. The zero value knows of none.
type Rights struct {
	// Absent says that a topic may be described, and does not exist.
	Absent bool
	// described is all that some answers tell.
	described  maybe.Option[bool]
	operations maybe.Value[int32]
}

// Allow reports whether an operation is allowed, if the broker has said so.
func (r Rights) Allow(operation kmsg.ACLOperation) maybe.Option[bool] {
	if operations, known := r.operations.Get(); known {
		return maybe.Some(operations&(1<<operation) != 0)
	}
	if operation == kmsg.ACLOperationDescribe || !r.described.Or(true) { // Read and Write imply Describe.
		return r.described
	}
	return maybe.Option[bool]{}
}

// MayDescribe reports whether Describe is known to be allowed.
func (r Rights) MayDescribe() bool { return r.Allow(kmsg.ACLOperationDescribe).Or(false) }

// rightsOf reads the answer about a group or a topic.
func rightsOf(code int16, operations int32) Rights {
	switch err := kerr.ErrorForCode(code); {
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.GroupAuthorizationFailed):
		return Rights{described: maybe.Some(false)}
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
		return Rights{described: maybe.Some(true), Absent: true}
	case err != nil && !kerr.IsRetriable(err) && !errors.Is(err, kerr.GroupIDNotFound):
		return Rights{}
	case err != nil || operations&(1<<kmsg.ACLOperationDescribe) == 0: // It did describe it, so the field is not filled in.
		return Rights{described: maybe.Some(true)}
	default:
		return Rights{described: maybe.Some(true), operations: maybe.Of(operations)}
	}
}
