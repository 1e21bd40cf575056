; Inno Setup's recipe. build.py defines Version and Frozen.
; The records are in %LOCALAPPDATA%\ECGWin, which neither installing nor uninstalling touches.

[Setup]
AppId=org.ecgwin.ECGWin
AppName=ECGWin
AppVersion={#Version}
AppComments=Not a certified medical device.
DefaultDirName={autopf}\ECGWin
DisableProgramGroupPage=yes
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
UninstallDisplayIcon={app}\ecgwin-window.exe
SolidCompression=yes
WizardStyle=modern

[Tasks]
Name: desktopicon; Description: "{cm:CreateDesktopIcon}"; Flags: unchecked

[InstallDelete]
; Libraries of an older version must not mix with the new ones.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "{#Frozen}\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\ECGWin"; Filename: "{app}\ecgwin-window.exe"
Name: "{autodesktop}\ECGWin"; Filename: "{app}\ecgwin-window.exe"; Tasks: desktopicon

[Run]
Filename: "{app}\ecgwin-window.exe"; Description: "{cm:LaunchProgram,ECGWin}"; Flags: postinstall nowait skipifsilent
