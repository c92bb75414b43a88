package main

import (
	"os"
	"regexp"
	"strconv"
)

// leastSteered is the percentage below which a trial measures the fuzzer's own order more than ours.
const leastSteered = 50

// steering is what the closing summary of `dsssched run` or `dsssched fuzz` says of a trial.
type steering struct {
	Percent float64 // of the fuzzing time that went to the daemon's picks
	Failure string  // why the trial does not count as steered, if so
}

var (
	steeredShare   = regexp.MustCompile(`([\d.]+)% of the fuzzing time was spent on our picks`)
	steeringFailed = regexp.MustCompile(`(?m)^dsssched: .*?((?:FAULT: |the fuzzer was never steered|the fuzzer never attached).*)`)
)

func (t trial) steering() (*steering, error) {
	var logs []byte
	for _, path := range entries(t.folder, "fuzzer") {
		log, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		logs = append(logs, log...)
	}
	s := readSteering(plainText(logs))
	return &s, nil
}

// readSteering takes the last share in the logs. Each summary of a pair covers both fuzzers.
func readSteering(logs string) (s steering) {
	s.Failure = "dsssched reported no fuzzing time"
	for _, share := range steeredShare.FindAllStringSubmatch(logs, -1) {
		s.Percent, _ = strconv.ParseFloat(share[1], 64)
		s.Failure = ""
		if s.Percent < leastSteered {
			s.Failure = "only " + share[0]
		}
	}
	if failure := steeringFailed.FindStringSubmatch(logs); failure != nil {
		s.Failure = failure[1]
	}
	return s
}
