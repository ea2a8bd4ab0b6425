package lib

import rego.v1

default does(_, _) := false

does(resource, action) if action in resource.change.actions

warn contains "an exception holds only in its own package" if true

warn_excepted contains "so this stays" if true
