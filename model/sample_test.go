package model_test

import (
	"os"
	"testing"

	"example.com/gibbs/model"
)

// The sample is the index of one key that has learnt a success and a failure, and a page of three more successes.
// The key's own state has a format of its own, so it is made afresh.
func TestTheSampleOfAnIndexWithPagesOpens(t *testing.T) {
	spec := model.Spec{Name: "m", Loss: "bernoulli", Target: "y", Alpha: 1, Priors: map[string]string{"p": "beta(1, 1)"}}
	store := newVault()
	runPartition(t, spec, 0, store, nil, []model.Message{{Key: "a", Data: []byte("1\n0")}, {Key: "a"}})
	index, err := os.ReadFile("testdata/index-2.bin")
	require(t, err)
	page, err := os.ReadFile("testdata/page-2.bin")
	require(t, err)
	require(t, store.save(1<<62+1, page))

	_, answers := runPartition(t, spec, 0, store, index, []model.Message{{Key: "a"}})
	if got := answers["a"]; got.N != 5 || !(0.68 < got.Parameters[0].Mean && got.Parameters[0].Mean < 0.75) { // Beta(5, 2).
		t.Errorf("got %+v", got.KeyState)
	}
}
