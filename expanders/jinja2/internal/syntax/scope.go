package syntax

// Func is a part of a template whose variables live in one frame: the template
// itself, a macro, a recursive loop or a block.
type Func struct {
	// Level counts the Funcs around this one whose variables it can see.
	Level int
	// Slots is the number of variables in the frame.
	Slots int
}

// Origin says what a variable holds when its scope is entered.
type Origin int

const (
	// Unset is a variable that is undefined until it is assigned.
	Unset Origin = iota
	// Parameter is a variable that the statement which opens the scope fills in.
	Parameter
	// Inherited is a variable that starts as a copy of Binding.Outer.
	Inherited
	// Free is a variable that starts as the global or input of the same name.
	Free
)

// Binding is a variable of one scope.
type Binding struct {
	// Pos is that of the variable's first assignment, if it has one.
	Pos    Pos
	Name   string
	Origin Origin
	Outer  *Binding
	// Level and Slot locate the variable: its Func's level, and its place there.
	Level, Slot int
	// Assignments counts the places that give it a value, a call or a loop included.
	Assignments int
	// Read says that some expression or inner scope may read it.
	Read bool
	// TopLevel says that it belongs to the outermost scope, which blocks see.
	TopLevel bool
}

// scope resolves the names of one Body, in two passes. The first declares the
// variables that the Body itself mentions. Only then are inner bodies resolved,
// so that a macro sees a variable which is assigned further down.
type scope struct {
	file   *Template
	parent *scope
	body   *Body
	fn     *Func
	names  map[string]*Binding
	// inLoop says that break and continue have a loop to act on.
	inLoop bool
	// needsLoop says that this scope or one inside it reads "loop" or has a scoped block, or that
	// it is the body of a recursive loop.
	needsLoop bool
	// macro is set on the outermost scope of a macro; shadowed holds the
	// implicit parameters that its body assigns before it reads them.
	macro    *Macro
	shadowed map[string]bool
	topLevel bool
}

func resolve(t *Template) {
	s := &scope{file: t, body: &t.Body, fn: &t.Func, names: map[string]*Binding{}, topLevel: true}
	s.resolveBody()
}

func (s *scope) inner(body *Body) *scope {
	return &scope{file: s.file, parent: s, body: body, fn: s.fn, names: map[string]*Binding{}, inLoop: s.inLoop}
}

func (s *scope) function(body *Body, fn *Func) *scope {
	fn.Level = s.fn.Level + 1
	return &scope{file: s.file, parent: s, body: body, fn: fn, names: map[string]*Binding{}}
}

func (s *scope) find(name string) *Binding {
	for ; s != nil; s = s.parent {
		if b := s.names[name]; b != nil {
			return b
		}
	}
	return nil
}

func (s *scope) define(name string, origin Origin) *Binding {
	b := &Binding{Name: name, Origin: origin, Level: s.fn.Level, Slot: s.fn.Slots, TopLevel: s.topLevel}
	s.fn.Slots++
	s.names[name] = b
	s.body.Bindings = append(s.body.Bindings, b)
	if origin == Free {
		s.file.Needs = append(s.file.Needs, name)
	}
	return b
}

func (s *scope) resolveBody() {
	s.declare(s.body.Stmts, false)
	s.descend(s.body.Stmts)
}

// read resolves the names in an expression. It also bounds the expression's
// depth: the parser builds a chain such as a+b+c in a loop, so its own guard
// does not see it.
func (s *scope) read(e Expr) { s.readAt(e, 1) }

func (s *scope) readAt(e Expr, depth int) {
	checkDepth(e.Position(), depth)
	name, ok := e.(*Name)
	if !ok {
		for _, operand := range Operands(e) {
			s.readAt(operand, depth+1)
		}
		return
	}
	name.Binding = s.find(name.Name)
	if name.Binding == nil {
		name.Binding = s.define(name.Name, Free)
	}
	name.Binding.Read = true
	s.recordImplicit(name.Name, true)
	if name.Name == "loop" {
		s.recordLoop()
	}
}

// recordLoop records that the loops around here need their variable "loop".
func (s *scope) recordLoop() {
	for ; s != nil; s = s.parent {
		s.needsLoop = true
	}
}

// recordImplicit records a mention of caller, varargs or kwargs. A macro takes
// such a parameter if its body, inner macros included, reads it first.
func (s *scope) recordImplicit(name string, read bool) {
	if name != "caller" && name != "varargs" && name != "kwargs" {
		return
	}
	for ; s != nil; s = s.parent {
		switch {
		case s.macro == nil || s.shadowed[name]:
		case !read:
			s.shadowed[name] = true
		case name == "caller":
			s.macro.Caller = s.names[name]
		case name == "varargs":
			s.macro.Varargs = s.names[name]
		default:
			s.macro.Kwargs = s.names[name]
		}
	}
}

// assign resolves the target of an assignment, which a condition may skip.
func (s *scope) assign(target Expr, conditional bool) {
	switch t := target.(type) {
	case *Tuple:
		for _, item := range t.Items {
			s.assign(item, conditional)
		}
	case *Attr:
		s.read(t.X)
	case *Name:
		outer := s.find(t.Name)
		if t.Name == "loop" && outer != nil && outer.Origin == Parameter {
			fail(t.Pos, `cannot assign to "loop" inside a loop: choose another name`)
		}
		t.Binding = s.names[t.Name]
		switch {
		case t.Binding != nil:
		case outer != nil:
			t.Binding = s.define(t.Name, Inherited)
			t.Binding.Outer = outer
			outer.Read = true
		case conditional:
			t.Binding = s.define(t.Name, Free)
		default:
			t.Binding = s.define(t.Name, Unset)
		}
		t.Binding.Assignments++
		if t.Binding.Assignments == 1 {
			t.Binding.Pos = t.Pos
		}
		s.recordImplicit(t.Name, false)
	}
}

func (s *scope) parameter(target Expr) {
	if name, ok := target.(*Name); ok {
		name.Binding = s.names[name.Name]
		if name.Binding == nil {
			name.Binding = s.define(name.Name, Parameter)
		}
		name.Binding.Assignments++
	}
	for _, item := range Operands(target) {
		s.parameter(item)
	}
}

func (s *scope) declare(stmts []Stmt, conditional bool) {
	for _, stmt := range stmts {
		switch n := stmt.(type) {
		case *Print:
			s.read(n.X)
		case *Do:
			s.read(n.X)
		case *If:
			for _, branch := range n.Branches {
				s.read(branch.Test)
				s.declare(branch.Stmts, true)
			}
			s.declare(n.Else, true)
		case *For:
			s.read(n.Iter)
		case *Set:
			s.read(n.Value)
			s.assign(n.Target, conditional)
		case *Capture:
			if n.Target == nil {
				s.read(n.Value)
			}
			s.assign(n.Target, conditional)
		case *Macro:
			s.assign(n.Target, conditional)
		case *CallBlock:
			s.read(n.Call)
		case *With:
			for _, v := range n.Values {
				s.read(v)
			}
		case *Load:
			for _, target := range n.Targets() {
				s.assign(target, conditional)
			}
		case *Jump:
			if !s.inLoop {
				fail(n.Pos, `"break" and "continue" work only inside a for loop`)
			}
		}
	}
}

func (s *scope) descend(stmts []Stmt) {
	for _, stmt := range stmts {
		switch n := stmt.(type) {
		case *If:
			for _, branch := range n.Branches {
				s.descend(branch.Stmts)
			}
			s.descend(n.Else)
		case *For:
			s.loop(n)
		case *Capture:
			inner := s.inner(&n.Body)
			inner.resolveBody()
			inner.read(n.Value)
		case *Macro:
			s.resolveMacro(n)
		case *CallBlock:
			s.resolveMacro(n.Caller)
		case *With:
			inner := s.inner(&n.Body)
			for _, target := range n.Targets {
				inner.parameter(target)
			}
			inner.resolveBody()
		case *Autoescape:
			inner := s.inner(&n.Body)
			inner.read(n.On)
			inner.resolveBody()
		case *Block:
			s.block(n)
		case *Load:
			n.scope = s
			s.file.loads = append(s.file.loads, n)
		}
	}
}

func (s *scope) loop(n *For) {
	if n.Func != nil {
		s = s.function(&Body{}, n.Func)
	}
	if n.Test != nil {
		test := s.inner(&n.TestScope)
		test.parameter(n.TestTarget)
		test.read(n.Test)
	}
	body := s.inner(&n.Body)
	body.inLoop = true
	body.needsLoop = n.Func != nil
	body.parameter(n.Target)
	if body.names["loop"] != nil {
		fail(n.Target.Position(), `a loop's variable cannot be called "loop": choose another name`)
	}
	n.Loop = body.define("loop", Parameter)
	body.resolveBody()
	s.inner(&n.Else).resolveBody()
}

func (s *scope) resolveMacro(n *Macro) {
	inner := s.function(&n.Body, &n.Func)
	inner.macro = n
	inner.shadowed = map[string]bool{}
	for _, param := range n.Params {
		inner.parameter(param)
	}
	for _, name := range []string{"caller", "varargs", "kwargs"} {
		if inner.names[name] != nil {
			inner.shadowed[name] = true
		} else {
			inner.define(name, Unset)
		}
	}
	for _, fallback := range n.Defaults {
		if fallback != nil {
			inner.read(fallback)
		}
	}
	inner.resolveBody()
	for _, b := range []*Binding{n.Caller, n.Varargs, n.Kwargs} {
		if b != nil {
			b.Origin = Parameter
			b.Assignments++
		}
	}
}

// block resolves a block, which sees none of the scopes around it: what it gets
// from them, it gets by name while rendering.
func (s *scope) block(n *Block) {
	if n.Scoped {
		s.recordLoop()
	}
	for outer := s; n.Scoped && outer != nil; outer = outer.parent {
		for _, b := range outer.body.Bindings {
			if s.find(b.Name) == b {
				b.Read = true
				n.Visible = append(n.Visible, b)
			}
		}
	}
	inner := &scope{file: s.file, body: &n.Body, fn: &n.Func, names: map[string]*Binding{}}
	inner.resolveBody()
}
