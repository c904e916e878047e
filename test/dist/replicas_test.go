//go:build dist && unix

package dist

import (
	"maps"
	"net/http"
	"testing"

	"github.com/headway/headway/internal/testkit/kafkatest"
	"github.com/headway/headway/internal/testkit/postgres"
)

func TestChartRollsReplicasWithoutAGap(t *testing.T) {
	t.Parallel()
	for _, values := range []string{
		`{replicas: 3, postgres: {existingSecret: db}}`,
		`{replicas: 3, config: {store: "postgresql://headway@db/lag"}, persistence: {enabled: true}}`,
		`{replicas: 3, env: [{name: HEADWAY_STORE, value: "postgres://headway:$(PASSWORD)@db/lag"}]}`,
	} {
		r := render(t, values, "--kube-version", "1.30.0")
		deployment, c := r["Deployment"].Spec, r.container()
		pod, ours := deployment.Template.Spec, deployment.Selector.Labels
		if s := deployment.Strategy; deployment.Replicas != 3 || s.Type != "RollingUpdate" ||
			!maps.Equal(s.Rolling, map[string]int{"maxUnavailable": 0, "maxSurge": 1}) {
			t.Errorf("%s gives %d replicas and the strategy %+v", values, deployment.Replicas, s)
		}
		if c.Readiness == nil || c.Lifecycle.PreStop["sleep"].Seconds == 0 {
			t.Errorf("%s gives the readiness %+v and the hooks %+v", values, c.Readiness, c.Lifecycle)
		}
		if budget := r["PodDisruptionBudget"].Spec; budget.MaxUnavailable != 1 || !maps.Equal(budget.Selector.Labels, ours) {
			t.Errorf("%s gives the budget %+v", values, budget)
		}
		if s := pod.Spread; len(s) != 1 || s[0].Key != "kubernetes.io/hostname" || s[0].Otherwise != "ScheduleAnyway" ||
			!maps.Equal(s[0].Selector.Labels, ours) {
			t.Errorf("%s spreads by %+v", values, s)
		}
		if _, claims := r["PersistentVolumeClaim"]; claims || len(pod.Volumes) != 1 || len(c.Mounts) != 1 {
			t.Errorf("%s has more than its config: the claim is %t, and the volumes are %+v", values, claims, pod.Volumes)
		}
	}
}

func TestChartWithOneReplicaBlocksNoDrain(t *testing.T) {
	t.Parallel()
	for values, strategy := range map[string]string{
		`{}`:                               "Recreate",
		`{replicas: null, postgres: null}`: "Recreate", // As after an upgrade with --reuse-values.
		`postgres: {existingSecret: db}`:   "RollingUpdate",
	} {
		r := render(t, values)
		_, budget := r["PodDisruptionBudget"]
		if deployment := r["Deployment"].Spec; budget || deployment.Replicas != 1 || deployment.Strategy.Type != strategy {
			t.Errorf("%s gives %+v", values, r)
		}
	}
}

func TestChartAsksNoSleepOfAKubernetesThatHasNone(t *testing.T) {
	t.Parallel()
	if hooks := render(t, `postgres: {existingSecret: db}`, "--kube-version", "1.29.9").container().Lifecycle.PreStop; len(hooks) > 0 {
		t.Errorf("the hooks are %+v", hooks)
	}
}

func TestChartsPodsShareTheDatabaseOfTheirSecret(t *testing.T) {
	t.Parallel()
	r := render(t, `
replicas: 2
postgres: {existingSecret: db, key: url}
config: {bootstrap-server: "`+kafkatest.Fake(t).Bootstrap()+`", interval: 1s}
`)
	secrets := map[string]map[string]string{"db": {"url": postgres.ForTest(t).URL + "\n"}} // As from a file.
	for _, leads := range []string{"1", "0"} {
		url := "http://" + r.serve(t, secrets)
		awaitPage(t, url+r.container().Readiness.Get.Path, http.StatusOK, "ok\n")
		awaitPage(t, url+"/metrics", http.StatusOK, "headway_store_healthy 1")
		awaitPage(t, url+"/metrics", http.StatusOK, `headway_leader{cluster="default"} `+leads)
	}
}
