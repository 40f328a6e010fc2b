//go:build race

package jinja2

// padding is how many times its size a boxed integer takes. The race detector gives each a block of its own.
const padding = 2
