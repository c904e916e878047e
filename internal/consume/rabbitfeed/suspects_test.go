package rabbitfeed

import (
	"testing"
	"time"
)

func TestOneSuccessDoesNotProveLaterKills(t *testing.T) {
	hung, killer := suspect{}.called(true), suspect{}.called(true)
	for range crashesWithProof - 1 {
		hung, killer = hung.called(false).lasted(), killer.called(false)
	}
	if got := hung.judge(time.Hour, false); got != callAlone {
		t.Errorf("the verdict on a call that hung until each kill is %v", got)
	}
	if got := killer.judge(time.Hour, false); got != failPermanently {
		t.Errorf("the verdict on a call that ended the process at once is %v", got)
	}
}
