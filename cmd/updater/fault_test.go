//go:build unix

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/gibbs/internal/faultlink"
	"example.com/gibbs/model"
	"example.com/gibbs/stream"
)

var (
	kills        = flag.Int("kills", 8, "how often each fault test kills an updater, or harms its links")
	faultChanges = flag.Bool("fault-changes", false, "run TestFaultsChanges and TestFaultsMove")
	faultSeed    = flag.Uint64("fault-seed", 1, "seeds the fault tests' rows and faults")
)

// Four models read one subject: with history, with history that fades, with statistics alone, and with a window.
const faultModels = `models:
  - {name: median, loss: quantile, target: y, key: [k], partitions: 3, particles: 256, subject: gibbs.obs.rows, priors: {"*": "normal(0, 10)"},
     watch: {high: intercept > 0.5}, surprise: 0.0005}
  - {name: slope, loss: logistic, target: hit, features: [x], key: [side], partitions: 2, particles: 256, alpha: 1, half_life: 300,
     subject: gibbs.obs.rows, priors: {"*": "normal(0, 3)"}, watch: {wavers: intercept > 0, steep: x > 1}}
  - {name: level, loss: normal, target: y, key: [k], time: ts, half_life: 1h, particles: 256, subject: gibbs.obs.rows,
     priors: {mean: "normal(0, 10)", sd: "halfnormal(5)"}}
  - {name: latest, loss: huber, target: y, key: [side], window: 300, particles: 256, subject: gibbs.obs.rows, priors: {"*": "normal(0, 10)"}}
`

const (
	faultPartitions = 7 // Of all four.
	faultLease      = time.Second
)

var faultFlags = []string{"--lease", faultLease.String(), "--checkpoint-interval", "100ms", "--log-level", "debug"}

// TestFaultsEmbedded kills an updater, and with it the NATS server that it embeds.
func TestFaultsEmbedded(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(*faultSeed, 1))
	config, listen := writeFile(t, "models.yaml", faultModels), freeAddress(t)
	u := startUpdater(t, config, append(faultFlags, "--listen", listen)...)
	u.awaitReady()
	js := connect(t, listen)
	finish := publishMessily(t, js)
	for range *kills {
		if rng.IntN(4) > 0 { // The others die while they start.
			u.awaitReady()
		}
		time.Sleep(time.Duration(rng.Int64N(int64(600 * time.Millisecond))))
		u.kill()
		u.start()
	}
	compareWithFit(t, js, config, finish())
	auditLogs(t, u)
}

// TestFaultsCluster kills and pauses three updaters, wipes their disks, and kills the leaders of their NATS cluster.
func TestFaultsCluster(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(*faultSeed, 2))
	config, nats := writeFile(t, "models.yaml", faultModels), startCluster(t)
	js := connect(t, nats.urls)
	var updaters []*updater
	for range 3 {
		updaters = append(updaters, startUpdater(t, config, append(faultFlags, "--nats", nats.urls, "--replicas", "3")...))
	}
	for _, u := range updaters {
		u.awaitReady()
	}
	finish := publishMessily(t, js)

	var pauses, elections int
	for i := range *kills {
		u := updaters[rng.IntN(len(updaters))]
		if i%10 == 2 {
			pausePastLease(t, u)
			pauses++
		}
		if i%40 == 5 {
			killLeader(t, js, nats, []string{"KV_gibbs", "GIBBS_OBS_rows", "GIBBS_STATE"}[elections%3])
			elections++
		}
		time.Sleep(time.Duration(rng.Int64N(int64(faultLease))))
		u.kill()
		if rng.IntN(3) == 0 {
			must(t, os.RemoveAll(u.data))
		}
		u.start()
	}
	compareWithFit(t, js, config, finish())
	t.Logf("%d pauses past the lease, %d NATS leaders killed", pauses, elections)
	auditLogs(t, updaters...)
}

// TestFaultsLinks cuts, stalls, throttles and lengthens the links of two updaters and of their publisher.
func TestFaultsLinks(t *testing.T) {
	t.Parallel()
	rng := rand.New(rand.NewPCG(*faultSeed, 5))
	config, server := writeFile(t, "models.yaml", faultModels), startServer(t)
	js := connect(t, server)
	var links []*faultlink.Link
	var updaters []*updater
	for range 2 {
		link := faultlink.New(t, server)
		links, updaters = append(links, link), append(updaters, startUpdater(t, config, append(faultFlags, "--nats", link.Address)...))
	}
	for _, u := range updaters {
		u.awaitReady()
	}
	links = append(links, faultlink.New(t, server))
	finish := publishMessily(t, connect(t, links[2].Address))

	faults := []func(*faultlink.Link){
		func(l *faultlink.Link) { l.Cut() },
		func(l *faultlink.Link) { l.Set(faultlink.Conditions{BytesPerSecond: 64 << 10 << rng.IntN(5)}) },
		func(l *faultlink.Link) { l.Set(faultlink.Conditions{Stalled: true}) },
		func(l *faultlink.Link) {
			l.Set(faultlink.Conditions{RoundTrip: time.Duration(50+rng.IntN(250)) * time.Millisecond})
		},
		func(l *faultlink.Link) { // Requests and acknowledgements that are on their way are lost.
			l.Set(faultlink.Conditions{Stalled: true})
			time.Sleep(faultLease / 10)
			l.Cut()
			l.Set(faultlink.Conditions{})
		},
	}
	for i := range *kills {
		// Each link goes through every kind of fault, and no two have the same one at once.
		for j, link := range links {
			faults[(i+j)%len(faults)](link)
		}
		time.Sleep(time.Duration(rng.Int64N(int64(faultLease / 2))))
		for _, link := range links {
			link.Set(faultlink.Conditions{})
		}
		if i%10 == 4 {
			k := rng.IntN(len(updaters))
			stallPastLease(t, updaters[k], links[k], updaters[1-k])
		}
		time.Sleep(time.Duration(rng.Int64N(int64(faultLease / 4))))
	}
	compareWithFit(t, js, config, finish())
	auditLogs(t, updaters...)
}

// TestFaultsChanges kills two updaters while their models are refitted, repartitioned and replayed, and forget a key.
func TestFaultsChanges(t *testing.T) {
	if !*faultChanges {
		t.Skip("it runs with -fault-changes")
	}
	t.Parallel()
	rng := rand.New(rand.NewPCG(*faultSeed, 6))
	text, server := faultModels, startServer(t)
	config, js := writeFile(t, "models.yaml", text), connect(t, server)
	var updaters []*updater
	for range 2 {
		updaters = append(updaters, startUpdater(t, config, append(faultFlags, "--nats", server)...))
	}
	for _, u := range updaters {
		u.awaitReady()
	}
	_, err := js.Publish(t.Context(), "gibbs.obs.rows", bytes.Repeat([]byte(`{"k": "private", "y": 1}`+"\n"), 5000))
	must(t, err)
	eventually(t, func() error { return askJSON(js, "posterior", "median", "private", new(any)) })
	finish := publishMessily(t, js)

	must(t, os.WriteFile(config, []byte("models: []"), 0o600))
	updaters[0].signal(syscall.SIGHUP)
	eventually(t, func() error {
		return unless(updaters[0].scrape()("gibbs_config_last_reload_successful") == 0, "a bad config is not reported")
	})

	forgotten := make(chan error, 1)
	for round, edits := range [][]string{
		{"key: [k], partitions: 3", "key: [k], features: [x], partitions: 3", "key: [side], partitions: 2", "key: [side], partitions: 3", "time: ts,", "time: ts, where: k != 'private',"},
		{"[x], partitions: 3", "[x], tau: 0.7, partitions: 2", "key: [side], partitions: 3", "key: [side], partitions: 1", "time: ts,", "time: ts, partitions: 2,"},
	} {
		text = strings.NewReplacer(edits...).Replace(text)
		must(t, os.WriteFile(config, []byte(text), 0o600))
		for _, u := range updaters {
			u.awaitReady()
			u.signal(syscall.SIGHUP)
		}
		if round == 0 {
			go func() {
				_, err := stream.Forget(t.Context(), js, stream.Forgetting{Model: "median", Key: new("private")})
				forgotten <- err
			}()
		}
		for range (*kills + 1) / 2 {
			time.Sleep(time.Duration(rng.Int64N(int64(faultLease))))
			u := updaters[rng.IntN(len(updaters))]
			u.kill()
			u.start()
		}
		for _, u := range updaters {
			u.awaitReady()
			eventually(t, func() error { return unless(u.scrape()("gibbs_change_pending") == 0, "a change is pending") })
		}
		if round == 0 {
			must(t, <-forgotten)
			if askJSON(js, "posterior", "median", "private", new(any)) == nil {
				t.Error("the forgotten key still answers")
			}
		}
	}
	compareAnswers(t, js, config, finish())
	auditEvents(t, js)
	auditLogs(t, updaters...)
	log := updaters[0].logged() + updaters[1].logged()
	t.Logf("%d refits of a partition, %d changes by replay", strings.Count(log, "refitted the partition"), strings.Count(log, "by=replay"))
	if !strings.Contains(log, "refitted the partition") || !strings.Contains(log, "by=replay") {
		t.Error("the log shows no refit, or no replay")
	}
}

// TestFaultsMove kills two updaters while their model is backed up, forgets a span from its history, and moves to partition streams.
func TestFaultsMove(t *testing.T) {
	if !*faultChanges {
		t.Skip("it runs with -fault-changes")
	}
	t.Parallel()
	const text = `models: [{name: m, loss: quantile, target: y, key: [k, hit], partitions: 2, particles: 256, priors: {"*": "normal(0, 10)"}}]`
	rng, server := rand.New(rand.NewPCG(*faultSeed, 7)), startServer(t)
	config, js := writeFile(t, "models.yaml", text), connect(t, server)
	updaters := []*updater{startUpdater(t, config, append(faultFlags, "--nats", server)...), startUpdater(t, config, append(faultFlags, "--nats", server)...)}
	for _, u := range updaters {
		u.awaitReady()
	}
	var route model.Description
	var sent []byte
	publish := func(rows int) (batch []byte) {
		if now, err := stream.NewClient(js).Route(t.Context(), "m"); err == nil && !route.PartitionStreams {
			route = now
		}
		router := stream.NewClient(js).NewRouter(route)
		for range rows {
			k, hit := fmt.Sprint("k", min(rng.IntN(15), rng.IntN(15))), rng.IntN(2)
			row := fmt.Appendf(nil, `{"k": %q, "hit": %d, "y": %v}`+"\n", k, hit, rng.NormFloat64())
			must(t, router.Write(t.Context(), fmt.Sprint(k, ".", hit), row))
			batch = append(batch, row...)
		}
		must(t, router.Flush(t.Context()))
		return batch
	}
	harass := func(meanwhile func() error) {
		done := make(chan error, 1)
		go func() { done <- meanwhile() }()
		for range (*kills + 2) / 3 {
			for range rng.IntN(20) {
				sent = append(sent, publish(1+rng.IntN(100))...)
				time.Sleep(faultLease / 10)
			}
			u := updaters[rng.IntN(len(updaters))]
			u.kill()
			u.start()
		}
		must(t, <-done)
	}

	sent = publish(70_000)
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	poisoned := stream.Forgetting{Model: "m", From: time.Now()}
	publish(3000)
	poisoned.To = time.Now()
	var backup bytes.Buffer
	harass(func() error {
		_, err := stream.Backup(t.Context(), js, &backup)
		return err
	})
	input, err := js.Stream(t.Context(), "GIBBS_OBS_m")
	must(t, err)
	must(t, input.Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	harass(func() error {
		left, err := stream.Forget(t.Context(), js, poisoned)
		return cmp.Or(err, unless(left.FromHistory, "the span was not forgotten from the history"))
	})

	must(t, os.WriteFile(config, []byte(strings.Replace(text, "partitions: 2", "partitions: 3, partition_streams: true", 1)), 0o600))
	for _, u := range updaters {
		u.awaitReady()
		u.signal(syscall.SIGHUP)
	}
	harass(func() error { return nil })
	eventually(t, func() error {
		_, err := js.Stream(t.Context(), "GIBBS_OBS_m")
		return unless(errors.Is(err, jetstream.ErrStreamNotFound), "the old input is still there")
	})
	compareAnswers(t, js, config, append(sent, publish(100)...))
	auditLogs(t, updaters...)
}

// stallPastLease stalls an owner's link until the other updater has taken its partitions. All that it
// sent meanwhile then arrives late, and it must find out that it has lost them.
func stallPastLease(t *testing.T, u *updater, link *faultlink.Link, other *updater) {
	eventually(t, func() error { return unless(u.scrape()("gibbs_partitions_owned") > 0, "it owns nothing") })
	lost := strings.Count(u.logged(), "lease_lost")
	link.Set(faultlink.Conditions{Stalled: true})
	eventually(t, func() error {
		return unless(other.scrape()("gibbs_partitions_owned") == faultPartitions, "an owner that is cut off kept its partitions")
	})
	link.Set(faultlink.Conditions{})
	eventually(t, func() error {
		return unless(strings.Count(u.logged(), "lease_lost") > lost || u.scrape()("gibbs_partitions_owned") == 0, "it has not found out")
	})
}

// pausePastLease stops an owner until others have taken its partitions, and sees it find that out.
func pausePastLease(t *testing.T, u *updater) {
	u.awaitReady()
	eventually(t, func() error { return unless(u.scrape()("gibbs_partitions_owned") > 0, "it owns nothing") })
	eventually(t, func() error {
		lost := strings.Count(u.logged(), "lease_lost")
		u.signal(syscall.SIGSTOP)
		time.Sleep(2 * faultLease)
		u.signal(syscall.SIGCONT)
		time.Sleep(faultLease / 2)
		return unless(strings.Count(u.logged(), "lease_lost") > lost, "a paused owner kept its partitions")
	})
}

// killLeader kills the server that leads a stream, and starts it again once another does.
func killLeader(t *testing.T, js jetstream.JetStream, nats *cluster, stream string) {
	leader := func(not string, whole bool) (name string) {
		eventually(t, func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			s, err := js.Stream(ctx, stream)
			if err != nil {
				return err
			}
			group := s.CachedInfo().Cluster
			for _, replica := range group.Replicas {
				if whole && !replica.Current {
					return errors.New("a replica lags")
				}
			}
			name = group.Leader
			return unless(name != "" && name != not, "no new leader")
		})
		return name
	}
	old := leader("", true)
	nats.nodes[old].kill()
	leader(old, false)
	nats.nodes[old].start()
}

// publishMessily sends good and bad rows in uneven batches, each until it is acknowledged.
// finish stops it, and returns the rows.
func publishMessily(t *testing.T, js jetstream.JetStream) (finish func() []byte) {
	rng := rand.New(rand.NewPCG(*faultSeed, 3))
	stopping, stop := context.WithCancel(t.Context())
	var all []byte
	var publisher sync.WaitGroup
	t.Cleanup(publisher.Wait)
	publisher.Go(func() {
		for id, rows := 0, 0; stopping.Err() == nil || rows < 30_000 && t.Context().Err() == nil; id++ {
			var batch []byte
			for range 1 + rng.IntN([]int{1, 5, 50, 500}[rng.IntN(4)]) {
				batch = append(append(batch, messyRow(rng, rows)...), '\n')
				rows++
			}
			for t.Context().Err() == nil {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				_, err := js.Publish(ctx, "gibbs.obs.rows", batch, jetstream.WithMsgID(fmt.Sprint(id)))
				if cancel(); err == nil {
					break
				}
				time.Sleep(20 * time.Millisecond)
			}
			all = append(all, batch...)
			time.Sleep(time.Duration(rng.IntN(30)) * time.Millisecond)
		}
	})
	return func() []byte {
		stop()
		publisher.Wait()
		return all
	}
}

func messyRow(rng *rand.Rand, i int) string {
	key, x := min(rng.IntN(12), rng.IntN(12), rng.IntN(12)), rng.NormFloat64()
	y, hit := fmt.Sprint(float64(key)+rng.NormFloat64()), fmt.Sprint(x+rng.NormFloat64() > 0)
	switch rng.IntN(150) {
	case 0:
		if i > 0 {
			return `{"k": "k1", "y": 1.5, "x"}`
		}
	case 1:
		y = "null"
	case 2:
		y = `"fast"`
	case 3:
		hit = "7"
	}
	return fmt.Sprintf(`{"k": "k%d", "side": "s%d", "ts": %d, "y": %s, "x": %v, "hit": %s}`, key, key%3, 1_700_000_000+i/10, y, x, hit)
}

// compareWithFit requires the answers, and the events that led to them, to be those of fit.
func compareWithFit(t *testing.T, js jetstream.JetStream, config string, rows []byte) {
	compareAnswers(t, js, config, rows)
	auditEvents(t, js)
	auditSurprises(t, js, config, rows)
}

// compareAnswers requires each key's snapshot to come to equal, in every digit, what fit gives for the rows.
func compareAnswers(t *testing.T, js jetstream.JetStream, config string, rows []byte) {
	fit := exec.Command("updater", "fit", "--config", config, "--json", "--skip-bad", "-")
	var complaints bytes.Buffer
	fit.Stdin, fit.Stderr = bytes.NewReader(rows), &complaints
	out, err := fit.Output()
	if err != nil {
		t.Fatal(err, complaints.String())
	}
	keys := 0
	for line := range bytes.Lines(out) {
		var want map[string]any
		must(t, json.Unmarshal(line, &want))
		delete(want, "last_observation")
		keys++
		eventually(t, func() error {
			var got map[string]any
			if err := askJSON(js, "posterior", want["model"].(string), want["key"].(string), &got); err != nil {
				return err
			}
			delete(got, "last_observation")
			return unless(reflect.DeepEqual(got, want), "the service has\n%v\nand fit has\n%v", got, want)
		})
	}
	if keys < 20 {
		t.Fatalf("fit printed only %d keys", keys)
	}
	t.Logf("%d rows: all %d keys are identical to fit's", bytes.Count(rows, []byte("\n")), keys)
}

// auditLogs requires that state was really committed and restored, and that nothing was ever damaged.
func auditLogs(t *testing.T, updaters ...*updater) {
	var log string
	for _, u := range updaters {
		log += u.logged()
	}
	for _, alarm := range []string{"input_gap", "checkpoint_damaged", "history_lost", "model_failed", "panic", "DATA RACE"} {
		for line := range strings.Lines(log) {
			if strings.Contains(line, alarm) {
				t.Fatal(line)
			}
		}
	}
	restores := strings.Count(log, "serving the partition") - strings.Count(log, " from=1\n")
	if restores == 0 {
		t.Error("no checkpoint was ever restored")
	}
	t.Logf("%d commits, %d restores, %d leases found lost", strings.Count(log, "committed a checkpoint"), restores, strings.Count(log, "lease_lost"))
}

func unless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
