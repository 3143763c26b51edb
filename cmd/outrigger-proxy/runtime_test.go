package main

import "testing"

func TestGarbageIsAllowedInInverseProportionToLiveMemory(t *testing.T) {
	for live, want := range map[uint64]int{0: 200, 2 << 20: 200, 8 << 20: 100, 16 << 20: 50, 1 << 30: 25} {
		if got := garbagePercent(live); got != want {
			t.Errorf("with %d bytes live: %d%%, want %d%%", live, got, want)
		}
	}
}
