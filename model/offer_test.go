package model_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"example.com/gibbs/model"
)

func TestNumbersGiveWhatJSONGives(t *testing.T) {
	spec := model.Spec{
		Name: "m", Loss: "normal", Target: "z", Key: []string{"shop"}, Where: "x > 0", Derive: map[string]string{"z": "y * 2"},
		Particles: 64, Priors: map[string]string{"mean": "normal(0, 10)", "sd": "halfnormal(5)"},
	}
	outcome := func(messages ...model.Message) string {
		r := start(t, spec)
		if got := fmt.Sprint(r.Fields); got != "[y shop x]" {
			t.Fatalf("the fields are %s", got)
		}
		for _, m := range messages {
			must(t, r.Offer(m))
		}
		r.flush()
		var got string
		for _, answer := range r.Answers() {
			got += fmt.Sprintln(answer.Key, answer.N, answer.Parameters)
		}
		if r.Offer(model.Message{Values: []float64{1, 2}}) == nil || r.Ingest(t.Context(), model.Message{Values: []float64{1, 2, 3}, Data: []byte("{}")}) == nil {
			t.Error("half a row, or rows in two forms, were taken")
		}
		if stats := r.Stats(); stats.Observations != 3 || stats.Filtered != 1 || len(r.rejections) != 4 {
			t.Errorf("%+v, %v", stats, r.rejections)
		}
		return got
	}
	noShop := model.Message{Data: []byte(`{"y":1,"x":1}`)}
	want := outcome(noShop, model.Message{Data: []byte(`{"y":0.1,"shop":7,"x":1} {"y":2,"shop":7,"x":-1} {"shop":7,"x":1}
		{"y":Infinity,"shop":7,"x":1} {"y":3,"shop":7,"x":1} {"y":4,"shop":1500000,"x":1}`)}, noShop)
	got := outcome(noShop, model.Message{Values: []float64{0.1, 7, 1, 2, 7, -1, math.NaN(), 7, 1, math.Inf(1), 7, 1, 3, 7, 1, 4, 1.5e6, 1}}, noShop)
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestOfferRefusesRatherThanWaitsAndLosesNothing(t *testing.T) {
	stuck := make(chan struct{})
	set, err := model.New(rate(), model.OnReject(func(model.Rejection) { <-stuck }))
	must(t, err)
	defer set.Close()
	must(t, set.Offer(model.Message{Values: []float64{7}}))
	ones, offered := make([]float64, 1<<17), int64(0)
	for ; err == nil; err = set.Offer(model.Message{Values: ones}) {
		if offered++; offered > 100 {
			t.Fatal("the inbox has no limit")
		}
	}
	close(stuck)
	must(t, set.Flush(t.Context()))
	answer, askErr := model.Ask[model.Posterior](t.Context(), set, model.Query{})
	if want := (offered - 1) * int64(len(ones)); !errors.Is(err, model.ErrFull) || askErr != nil || answer.N != want {
		t.Errorf("%v, then n = %d (%v), want %d", err, answer.N, askErr, want)
	}
	if must(t, set.Close()); !errors.Is(set.Offer(model.Message{}), model.ErrClosed) {
		t.Error("a closed model took a message")
	}
}

func TestOfferCopiesTheKeyToForget(t *testing.T) {
	stuck := make(chan struct{})
	set, err := model.New(with(rate(), func(s *model.Spec) { s.Key = []string{"k"} }), model.OnReject(func(model.Rejection) { <-stuck }))
	must(t, err)
	defer set.Close()
	must(t, set.Offer(model.Message{Values: []float64{1, 1, 1, 2, 7, 2}})) // Its last row holds up the next message.
	name := "1"
	must(t, set.Offer(model.Message{Forget: &name}))
	name = "2"
	close(stuck)
	must(t, set.Flush(t.Context()))
	if answers := set.Answers(); len(answers) != 1 || answers[0].Key != "2" {
		t.Error("the wrong key was forgotten")
	}
}
