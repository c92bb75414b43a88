package crash

import "strings"

// A Kind names a fault. A sanitizer's own name for it is kept, so there are more than these.
type Kind string

// The kinds that have rules of their own.
const (
	WildAccess     Kind = "SEGV"
	NullAccess     Kind = "SEGV-null"
	WildJump       Kind = "SEGV-jump"
	StackOverflow  Kind = "stack-overflow"
	Leak           Kind = "memory-leak"
	Abort          Kind = "abort"
	Assertion      Kind = "assertion"
	Exception      Kind = "uncaught-exception"
	Panic          Kind = "panic"
	OutOfMemory    Kind = "out-of-memory"
	Hang           Kind = "hang"
	Killed         Kind = "killed"
	ExitStatus     Kind = "exit-status"
	PastInput      Kind = "read-past-input"
	PastInputWrite Kind = "write-past-input"
)

// A Severity is a guide to what to fix first. docs/reference/targets.md states the rule.
type Severity int

// The severities, in ascending order.
const (
	Low Severity = iota + 1
	Medium
	High
	Critical
)

func (s Severity) String() string {
	return [...]string{Low: "low", Medium: "medium", High: "high", Critical: "critical"}[s]
}

// One bad pointer can show as any fault of the memory family, depending on its value and on
// the build.
const (
	memory   = "memory"
	division = "division"
)

// overlap stands for the kinds that ASan names after the function, such as strcpy-param-overlap.
const overlap = "memcpy-param-overlap"

type rule struct {
	family   string
	severity Severity // High becomes Critical for a write
}

func (k Kind) rule() (r rule, listed bool) {
	if strings.HasSuffix(string(k), "-param-overlap") {
		k = overlap
	}
	r, listed = kinds[k]
	return r, listed
}

var kinds = map[Kind]rule{
	"heap-use-after-free":    {memory, Critical},
	"stack-use-after-return": {memory, Critical},
	"double-free":            {memory, Critical},
	"bad-free":               {memory, Critical},
	"heap-corruption":        {memory, Critical},
	"stack-smashing":         {memory, Critical},
	"buffer-overflow":        {memory, Critical},
	WildJump:                 {memory, Critical},

	"heap-buffer-overflow":          {memory, High},
	"stack-buffer-overflow":         {memory, High},
	"stack-buffer-underflow":        {memory, High},
	"dynamic-stack-buffer-overflow": {memory, High},
	"global-buffer-overflow":        {memory, High},
	"container-overflow":            {memory, High},
	"stack-use-after-scope":         {memory, High},
	"use-after-poison":              {memory, High},
	"negative-size-param":           {memory, High},
	overlap:                         {memory, High},
	PastInput:                       {memory, High},
	PastInputWrite:                  {memory, High},
	"intra-object-overflow":         {memory, High},
	"unknown-crash":                 {memory, High},
	"out-of-bounds-index":           {memory, High},
	"insufficient-object-size":      {memory, High},
	"BUS":                           {memory, High},
	WildAccess:                      {memory, High},

	NullAccess:         {memory, Medium},
	"null-pointer-use": {memory, Medium},

	"FPE":                     {division, Low},
	"integer-divide-by-zero":  {division, Low},
	"rss-limit-exceeded":      {string(OutOfMemory), Low},
	"allocation-size-too-big": {string(OutOfMemory), Low},
	OutOfMemory:               {string(OutOfMemory), Low},
	Killed:                    {string(OutOfMemory), Low},
	Hang:                      {string(Hang), Low},
	Leak:                      {string(Leak), Low},
	Abort:                     {string(Abort), Low},
	Assertion:                 {string(Assertion), Low},
	Exception:                 {string(Exception), Low},
	Panic:                     {string(Panic), Low},
	ExitStatus:                {string(ExitStatus), Low},
}

// Family is the same for kinds that one bug can take.
func (k Kind) Family() string {
	if rule, listed := k.rule(); listed {
		return rule.family
	}
	return string(k)
}

// Severity follows from the kind and the access.
func (c *Crash) Severity() Severity {
	rule, listed := c.Kind.rule()
	switch {
	case !listed:
		return Medium
	case rule.severity == High && c.Access == Write:
		return Critical
	}
	return rule.severity
}

// IsBadAccess reports whether a fault of this kind is a use of memory that was not the program's to use.
func (k Kind) IsBadAccess() bool { return k.Family() == memory }

// IsQuick is false for the kinds that show only once a run has used up its time or its memory.
func (k Kind) IsQuick() bool { return k != OutOfMemory && k != Killed && k != Hang }
