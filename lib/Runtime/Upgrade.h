//===- Upgrade.h - Bring a stored executable up to date -------------------===//

#ifndef TREADLE_RUNTIME_UPGRADE_H
#define TREADLE_RUNTIME_UPGRADE_H

#include "treadle/Runtime/ExternalCall.h"

#include <memory>

namespace treadle {

/// Gives a descriptor of an earlier version the current form.
std::shared_ptr<const TreadleExecutable>
upgradeDescriptor(std::shared_ptr<const TreadleExecutable> stored);

/// In version 1, each of Treadle's own targets had a string as its config, in
/// an encoding of its own. This turns that into the typed attributes. If the
/// string is malformed they are left out, and the target's binder reports that.
void upgradeCall(CallSite &site);

} // namespace treadle

#endif // TREADLE_RUNTIME_UPGRADE_H
