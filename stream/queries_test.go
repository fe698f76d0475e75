package stream

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/micro"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"example.com/gibbs/model"
	"example.com/gibbs/stream/internal/input"
)

func TestEachQueryGetsOneReplyInJSON(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t, func(o *server.Options) { o.MaxPayload = 64 << 10 }), median("m")
	spec.Partitions = 2
	cfg := Config{Lease: time.Minute}
	first, second := b.run(cfg, spec), b.run(cfg, spec, median("only_here"))
	b.publish("gibbs.obs.m.eu.west", rows(1, 10, 1))
	b.eventually(func() error {
		return unless(first.metric("gibbs_partitions_owned") == 1 && second.metric("gibbs_partitions_unserved") == 0, "not yet spread")
	})
	b.await("m", "eu.west", 10)

	nc := b.js.Conn()
	replies, err := nc.SubscribeSync("replies.*")
	b.must(err)
	for i, c := range []struct{ subject, body, code, holds string }{
		{"posterior.m.eu.west", "", "", `"n":10`},
		{"posterior.m", `{"key": "eu.west"}`, "", `"n":10`},
		{"posterior.only_here", "", "", `"n":0`},
		{"draws.m.new", `{"n": 3}`, "", `"draws":[`},
		{"predict.m.eu.west", "{}", "", `"fitted"`},
		{"keys.m", "", "", `"total":1`},
		{"models", "", "", `"name":"only_here"`},
		{"posterior.m.us", "", "404", "unknown_key"},
		{"posterior.other", "", "404", "m, only_here"},
		{"draws.m.eu.west", `{"n": `, "400", "bad_request"},
		{"compare.m", `{"parameter": "a\r\nb"}`, "400", "bad_request"},
		{"draws.m.eu.west", `{"n": 10000}`, "413", "max_payload"},
		{"keys.m", "", "", `"total":1`}, // Shows up a second reply to the one before.
	} {
		inbox := "replies." + strconv.Itoa(i)
		b.must(nc.PublishRequest(queryPrefix+c.subject, inbox, []byte(c.body)))
		reply, err := replies.NextMsg(time.Minute)
		b.must(err)
		if reply.Subject != inbox || reply.Header.Get(micro.ErrorCodeHeader) != c.code || !json.Valid(reply.Data) || !strings.Contains(string(reply.Data), c.holds) {
			t.Fatalf("%s %s: on %s came %v %s", c.subject, c.body, reply.Subject, reply.Header, reply.Data)
		}
	}
	problems, err := testutil.CollectAndLint(second.Service)
	if err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func TestClientNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	expect := func(name, args string, code int) {
		t.Helper()
		if e, ok := errors.AsType[*model.Error](b.ask("posterior", name, args, new(model.Posterior))); !ok || e.Status() != code {
			t.Errorf("%q gives %v, want %d", name, e, code)
		}
	}
	expect("m", "", http.StatusServiceUnavailable)
	b.run(quick, median("m"))
	expect("m.>", "", http.StatusNotFound)
	expect("m x\r\n", "", http.StatusNotFound)
	expect("m", strings.Repeat(" ", 2<<20), http.StatusRequestEntityTooLarge)
}

func TestSubjectsAndKeysAgree(t *testing.T) {
	for _, c := range []struct{ configured, key, subject string }{
		{"", "", "gibbs.obs.m"},
		{"", "a.b", "gibbs.obs.m.a.b"},
		{"logs", "", "logs"},
		{"logs.*.x.>", "a.b.c", "logs.a.x.b.c"},
	} {
		p, _ := input.NewPattern("m", c.configured)
		key, ok := p.Match(c.subject)
		if subject, err := Subject("m", c.configured, c.key); err != nil || subject != c.subject || !ok || key != c.key {
			t.Errorf("%+v: subject %q (%v), key %q (%v)", c, subject, err, key, ok)
		}
	}
	for _, c := range [][2]string{{"", "a b"}, {"", "\xff"}, {"", "a..b"}, {"", "*"}, {"logs", "a"}, {"logs.*", ""}, {"logs.*", "a.b"}, {"a.>.b", "x"}, {"gibbs.>", "x"}, {"gibbs.obs.*", "x"}} {
		if subject, err := Subject("m", c[0], c[1]); err == nil {
			t.Errorf("%q gives %q", c, subject)
		}
	}
	for _, c := range [][2]string{{"", "gibbs.obs.m2"}, {"a.*", "a"}, {"a.*", "a.b.c"}, {"a.>", "a"}, {"a.b", "a.bc"}} {
		if Reads("m", c[0], c[1]) {
			t.Errorf("%q reads %q", c[0], c[1])
		}
	}
}

func TestAClientCanReadItsOwnWrite(t *testing.T) {
	t.Parallel()
	b, spec := newBench(t), keyed("m")
	spec.Partitions = 2
	r := b.run(steady, spec)
	writer := NewClient(b.js).NewWriter("gibbs.obs.m")
	for round := range int64(6) {
		b.must(writer.Write(t.Context(), rows(1, 3000, 3)))
		b.must(writer.Flush(t.Context()))
		if round == 3 { // So that the checkpoint may hold rows that are not yet learnt.
			r.stop()
			b.run(steady, spec)
		}
		var got model.Posterior
		b.must(b.ask("posterior", "m", fmt.Sprintf(`{"key": "k%d", "after": %d}`, round%3, writer.Sequence()), &got))
		b.must(unless(got.N == 1000*(round+1), "n is %d in round %d", got.N, round))
	}
	b.must(mentions(b.ask("draws", "m", `{"key": "k0", "after": "soon"}`, new(any)), "sequence"))
}
