package lib

import rego.v1

default does(_, _) := false

does(resource, action) if action in resource.change.actions

warn contains "an exception holds only in its own package" if true

warn_excepted contains "so this stays" if true

lacks(attributes, name) if {
	names := {key | some key, _ in attributes} # é
	every other in [name] {
		some one in ({other} | set())
		some item in [x | some x in [one]]
		not item in names
	}
}
